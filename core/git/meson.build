sources += files('changes.c', 'history.c', 'query.c', 'repo.c')
modules += {'git': [files('module.c', 'patch.c'), dependency('libgit2')]}
