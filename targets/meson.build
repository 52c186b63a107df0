sources += files('target.c')
embedded += files(
  'builtin/gemmini_mx.yaml',
  'builtin/host.yaml',
  'builtin/npu_ucb.yaml',
  'builtin/saturn_opu.yaml',
  'builtin/spacemit_x60.yaml',
)
subdir('compile')
subdir('iree')
subdir('merlin')
subdir('model')
subdir('tensor')
