sources += files()
sources += files('parameter_file.c')
