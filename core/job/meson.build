sources += files(
  'control.c',
  'follow.c',
  'history.c',
  'job.c',
  'jobs.c',
  'journal.c',
  'prune.c',
  'recover.c',
  'status.c',
  'store.c',
  'submit.c',
  'suite.c',
)
