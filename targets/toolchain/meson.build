sources += files('chipyard_root.c')
