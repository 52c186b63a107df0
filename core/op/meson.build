sources += files(
  'args.c',
  'catalog.c',
  'help.c',
  'operation.c',
  'parse.c',
  'parse_name.c',
  'program.c',
  'workspace.c',
  'workspace_env.c',
  'workspace_paths.c',
)
