sources += files('backend.c', 'config.c', 'host.c', 'recipe.c')
embedded += files(
  'builtin/gemmini_mx.yaml',
  'builtin/gemmini_u250.yaml',
  'builtin/saturn_opu_u250.yaml',
  'builtin/spacemit_x60.yaml',
)
subdir('board')
subdir('chipyard')
subdir('dual')
subdir('measure')
subdir('ray')
subdir('results')
