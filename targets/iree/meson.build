sources += files(
  'compatibility.c',
  'identity.c',
  'install.c',
  'loader.c',
  'packages.c',
  'parts.c',
  'python.c',
  'script.c',
  'tool.c',
  'version.c',
)
embedded += files('survey.py')
