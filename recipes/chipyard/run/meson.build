sources += files('benchmarks.c', 'experiment.c', 'import.c', 'route.c', 'rtl.c', 'uartlog.c')
