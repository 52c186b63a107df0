sources += files('command.c', 'compile.c', 'env_file.c', 'remote.c')
