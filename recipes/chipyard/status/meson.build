sources += files('progress.c', 'status.c')
