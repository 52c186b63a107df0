sources += files(
  'chipyard.c',
  'locks.c',
  'memory.c',
  'program.c',
  'settings.c',
  'vectors.c',
)
subdir('firesim')
subdir('git')
subdir('rtl')
subdir('commands')
