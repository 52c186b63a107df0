sources += files('repo.c')
modules += {'git': [files('git.c'), dependency('libgit2')]}
