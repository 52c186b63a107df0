sources += files('changes.c', 'repo.c')
modules += {'git': [files('git.c'), dependency('libgit2')]}
subdir('history')
