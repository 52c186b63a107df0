modules += {
  'archive': [files('archive.c', 'gzip.c', 'unpack.c'), [dependency('libarchive'), dependency('zlib')]],
}
