sources += files('host.c', 'qemu.c')
subdir('board')
