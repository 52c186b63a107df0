sources += files('capacity.c', 'follow.c', 'jobs.c', 'prune.c', 'suite.c')
