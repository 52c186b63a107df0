sources += files('hash.c', 'stamp.c', 'writers.c')
