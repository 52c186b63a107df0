sources += files(
  'compare.c',
  'element.c',
  'errors.c',
  'files.c',
  'made_up.c',
  'numpy.c',
  'onnx_tensor.c',
  'parts.c',
  'protobuf.c',
  'scale.c',
  'tensor.c',
  'text.c',
)
