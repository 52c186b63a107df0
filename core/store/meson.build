sources += files(
  'cache.c',
  'delivery.c',
  'dirlock.c',
  'hash_memory.c',
  'inputs.c',
  'objects.c',
  'outdir.c',
  'outfile.c',
  'ownership.c',
  'privacy.c',
  'product.c',
  'workdir.c',
)
