sources += files('rtl.c')
