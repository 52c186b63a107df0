sources += files(
  'bitstream.c',
  'build.c',
  'config.c',
  'configure.c',
  'design.c',
  'guest.c',
  'hwdb.c',
  'preflight.c',
  'simulate.c',
  'stage.c',
  'workload.c',
)
