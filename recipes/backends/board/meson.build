sources += files(
  'agent.c',
  'board.c',
  'remote.c',
  'settings.c',
  'store.c',
  'survey.c',
)
embedded += files('agent.sh')
