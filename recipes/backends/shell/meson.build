sources += files(
  'local.c',
  'measure.c',
  'probe.c',
  'runtime_check.c',
  'shell.c',
  'tracy.c',
)
