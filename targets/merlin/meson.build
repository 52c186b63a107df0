sources += files('chipyard_root.c', 'ray_run.c')
subdir('targetgen')
subdir('toolchain')
