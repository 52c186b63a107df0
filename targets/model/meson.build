sources += files(
  'isa.c',
  'model.c',
  'side_files.c',
  'signature.c',
)
