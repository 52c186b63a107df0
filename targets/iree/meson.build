sources += files(
  'identity.c',
  'install.c',
  'loader.c',
  'python.c',
  'script.c',
  'tool.c',
)
embedded += files('survey.py')
