sources += files('checkout.c', 'pins.c', 'sources.c', 'validate.c')
