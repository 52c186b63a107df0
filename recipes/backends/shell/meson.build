sources += files(
  'local.c',
  'measure.c',
  'probe.c',
  'runtime_check.c',
  'runtime_probe.c',
  'shell.c',
  'tracy.c',
)
