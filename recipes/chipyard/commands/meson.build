sources += files('all.c', 'hwdb_views.c', 'progress.c', 'status.c', 'subject.c')
