sources += files('changes.c', 'query.c', 'repo.c')
modules += {'git': [files('git.c'), dependency('libgit2')]}
subdir('history')
