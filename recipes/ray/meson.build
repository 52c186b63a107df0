sources += files(
  'batch.c',
  'dispatch.c',
  'errand.c',
  'inbox.c',
  'on.c',
  'outbox.c',
  'reading.c',
  'resources.c',
  'scratch.c',
  'task.c',
  'tools.c',
  'worker.c',
)
