sources += files(
  'compile.c',
  'compiled.c',
  'diagnosis.c',
  'finder.c',
  'flaglist.c',
  'flags.c',
  'key.c',
  'steps.c',
  'sweep.c',
  'symptoms.c',
)
