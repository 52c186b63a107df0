sources += files('resources.c')
