sources += files('archive.c')
modules += {
  'archive': [
    files('module.c', 'pack.c', 'unpack.c', 'zip.c'),
    [dependency('libarchive'), dependency('zlib')],
  ],
}
