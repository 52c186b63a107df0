sources += files('history.c', 'query.c')
modules += {'patch': [files('patch.c'), dependency('libgit2')]}
