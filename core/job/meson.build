sources += files(
  'counter.c',
  'history.c',
  'job.c',
  'journal.c',
  'limits.c',
  'pointers.c',
  'private.c',
  'record.c',
  'recover.c',
  'status.c',
  'store.c',
  'watchdog.c',
)
