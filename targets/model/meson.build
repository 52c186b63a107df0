sources += files('isa.c', 'model.c', 'signature.c')
