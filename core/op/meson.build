sources += files(
  'args.c',
  'catalog.c',
  'help.c',
  'operation.c',
  'parse.c',
  'program.c',
  'workspace.c',
)
