sources += files('history.c')
modules += {'patch': [files('patch.c'), dependency('libgit2')]}
