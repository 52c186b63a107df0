modules += {'archive': [files('archive.c'), dependency('libarchive')]}
