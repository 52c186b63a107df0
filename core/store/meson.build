sources += files(
  'cache.c',
  'hash.c',
  'objects.c',
  'outdir.c',
  'product.c',
)
