sources += files('follow.c', 'jobs.c', 'prune.c', 'suite.c')
