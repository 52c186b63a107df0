sources += files(
  'backends.c',
  'commands.c',
  'host.c',
  'import.c',
  'qemu.c',
)
subdir('board')
subdir('chipyard')
subdir('shell')
