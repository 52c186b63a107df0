sources += files('progress.c', 'status.c', 'subject.c')
