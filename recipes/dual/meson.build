sources += files('command.c', 'compile.c', 'remote.c')
