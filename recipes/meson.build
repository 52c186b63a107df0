sources += files('recipe.c')
embedded += files(
  'builtin/gemmini_mx.yaml',
  'builtin/gemmini_u250.yaml',
  'builtin/saturn_opu_u250.yaml',
  'builtin/spacemit_x60.yaml',
)
subdir('backends')
subdir('chipyard')
subdir('dual')
subdir('player')
subdir('ray')
subdir('results')
subdir('run')
subdir('tune')
