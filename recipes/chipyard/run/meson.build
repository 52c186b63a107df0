sources += files('benchmarks.c', 'import.c', 'route.c', 'rtl.c', 'trial.c', 'uartlog.c')
