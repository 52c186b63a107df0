sources += files('benchmark.c', 'run.c', 'signature.c')
