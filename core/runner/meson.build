sources += files(
  'burial.c',
  'children.c',
  'control.c',
  'execute.c',
  'launcher.c',
  'queue.c',
  'runner.c',
  'scheduler.c',
  'submit.c',
  'supervisor.c',
)
