sources += files('chipyard_root.c')
subdir('targetgen')
subdir('toolchain')
