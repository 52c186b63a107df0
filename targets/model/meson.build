sources += files(
  'dims.c',
  'interface.c',
  'isa.c',
  'mlir.c',
  'mlir_function.c',
  'mlir_tokens.c',
  'mlir_types.c',
  'model.c',
  'onnx.c',
  'reading.c',
  'side_files.c',
  'signature.c',
)
