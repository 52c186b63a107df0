sources += files(
  'benchmark.c',
  'ending.c',
  'outcome.c',
  'printout.c',
  'totals.c',
  'uartlog.c',
)
