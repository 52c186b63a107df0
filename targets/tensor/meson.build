sources += files(
  'element.c',
  'files.c',
  'made_up.c',
  'numpy.c',
  'onnx_tensor.c',
  'protobuf.c',
  'tensor.c',
  'text.c',
)
