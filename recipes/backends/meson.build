sources += files(
  'backends.c',
  'commands.c',
  'emulated.c',
  'host.c',
  'import.c',
  'qemu.c',
  'reproduce.c',
  'spike.c',
)
subdir('board')
subdir('chipyard')
subdir('shell')
