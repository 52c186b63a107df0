sources += files('hash.c', 'remembered.c', 'stamp.c', 'writers.c')
