sources += files('hash.c', 'writers.c')
