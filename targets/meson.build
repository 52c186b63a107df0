sources += files(
  'compile/compile.c',
  'compile/diagnosis.c',
  'compile/flags.c',
  'compile/key.c',
  'compile/model.c',
  'compile/ownership.c',
  'compile/steps.c',
  'compile/sweep.c',
  'iree/identity.c',
  'iree/install.c',
  'iree/tool.c',
  'target.c',
  'views.c',
)
embedded += files(
  'builtin/gemmini_mx.yaml',
  'builtin/host.yaml',
  'builtin/npu_ucb.yaml',
  'builtin/saturn_opu.yaml',
  'builtin/spacemit_x60.yaml',
)
subdir('toolchain')
subdir('targetgen')
