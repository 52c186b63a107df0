sources += files(
  'benchmark.c',
  'ending.c',
  'outcome.c',
  'printout.c',
  'receiver.c',
  'statistics.c',
  'totals.c',
  'uartlog.c',
)
