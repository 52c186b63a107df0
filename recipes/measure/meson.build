sources += files('benchmark.c', 'isa.c', 'run.c', 'signature.c')
