sources += files(
  'backend.c',
  'benchmarks.c',
  'commands.c',
  'firesim.c',
  'fpga.c',
  'rtl.c',
  'simulation.c',
  'simulator.c',
)
