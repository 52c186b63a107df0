sources += files('client.c', 'cluster.c', 'package.c', 'runs.c', 'state.c', 'workdir.c')
modules += {'package': [files('zip.c'), dependency('libarchive')]}
