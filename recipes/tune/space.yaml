# What `tune` chooses from. A candidate has at most one value of each choice, and earlier choices are
# tried first. A workspace's tuning.yaml has the same form, and adds to this.
choices:
  convolutions:
    im2col:
      flags: --iree-global-opt-use-im2col-for-convs
      since: 3.14
      convolutions: true
    tiled:
      flags:
        - --iree-dispatch-creation-experimental-set-data-tiling-ops=matmul
        - --iree-dispatch-creation-experimental-set-data-tiling-ops=convolution
      since: 3.14
      convolutions: true
      architecture: [x86_64, aarch64]
    channels-last:
      flags: --iree-preprocessing-pass-pipeline=builtin.module(util.func(iree-preprocessing-convert-conv-to-channels-last))
      convolutions: true
    im2col-3.11:
      flags: --iree-preprocessing-pass-pipeline=builtin.module(util.func(iree-global-opt-quantized-conv-to-conv,iree-global-opt-convert-conv2d-to-img2col))
      since: 3.11
      before: 3.14
      convolutions: true
    im2col-3.10:
      flags: --iree-preprocessing-pass-pipeline=builtin.module(util.func(iree-global-opt-quantized-conv-to-conv,iree-preprocessing-convert-conv2d-to-img2col))
      before: 3.11
      convolutions: true
  tiling:
    dispatch: --iree-opt-data-tiling=true
    early:
      flags: --iree-opt-experimental-early-data-tiling
      since: 3.14
      architecture: [x86_64, aarch64]
    global: --iree-global-opt-data-tiling
  ukernels:
    all: {flags: --iree-llvmcpu-enable-ukernels=all, with: tiling}
    none: {flags: --iree-llvmcpu-enable-ukernels=none, with: tiling, architecture: [x86_64, aarch64]}
  loops:
    vectorize: --iree-llvmcpu-loop-vectorization=true
  level:
    O3: --iree-opt-level=O3
  unrolling:
    llvm: --iree-llvmcpu-loop-unrolling=true
  vector-bytes:
    "128": {flags: --iree-llvmcpu-target-vector-width-in-bytes=128, architecture: riscv64}
    "64": {flags: --iree-llvmcpu-target-vector-width-in-bytes=64, architecture: riscv64}
    "32": {flags: --iree-llvmcpu-target-vector-width-in-bytes=32, architecture: x86_64}
  register-groups:
    "8": {flags: --riscv-v-register-bit-width-lmul=8, architecture: riscv64, with: loops}
    "4": {flags: --riscv-v-register-bit-width-lmul=4, architecture: riscv64, with: loops}
  distribution:
    none: --iree-llvmcpu-disable-distribution
    large: --iree-llvmcpu-distribution-size=512
  tile-bytes:
    1M: {flags: --iree-llvmcpu-matmul-tile-bytes=1048576, with: tiling, since: 3.14}
  remainders:
    mask: --iree-llvmcpu-vector-pproc-strategy=mask
    none: --iree-llvmcpu-vector-pproc-strategy=none
  slp:
    llvm: --iree-llvmcpu-slp-vectorization=true
  interleaving:
    llvm: {flags: --iree-llvmcpu-loop-interleaving=true, with: loops}
  gathers:
    vectorize: {flags: --iree-llvmcpu-experimental-vectorize-to-transfer-gather, since: 3.14}
  fusion:
    aggressive: --iree-dispatch-creation-enable-aggressive-fusion=true
  padding:
    consumer: {flags: --iree-dispatch-creation-enable-fuse-padding-into-linalg-consumer-ops, convolutions: true}
  transposes:
    aggressive: --iree-opt-aggressively-propagate-transposes=true

  # These need --allow precision.
  integer-math:
    qdq: {flags: --iree-global-opt-enable-qdq-to-integer-math, since: 3.14, quantized: true, changes: precision}
  products:
    bf16:
      flags:
        - --iree-global-opt-demote-contraction-inputs-operations=all
        - --iree-global-opt-demote-contraction-inputs-type=bf16
      since: 3.12
      quantized: false
      changes: precision
  min-max:
    fast: {flags: --iree-llvmcpu-use-fast-min-max-ops, changes: precision}

# Flags help only together, so these combinations go first. A value that does not suit the model or
# the machine is left out, and then an earlier one of its choice stands. A start with a value that the
# compiler lacks is passed over.
starts:
  - convolutions=im2col tiling=dispatch ukernels=all loops=vectorize unrolling=llvm
  - convolutions=im2col-3.11 tiling=dispatch ukernels=all loops=vectorize unrolling=llvm
  - convolutions=im2col-3.10 tiling=dispatch ukernels=all loops=vectorize unrolling=llvm
  - convolutions=im2col tiling=dispatch tiling=early loops=vectorize
  - convolutions=tiled tiling=early ukernels=all loops=vectorize
  - convolutions=im2col tiling=dispatch loops=vectorize unrolling=llvm
  - loops=vectorize unrolling=llvm

# The starts build on the plain base: the target's flags without these, which only tune the code.
replaces:
  - --iree-opt-level
  - --iree-opt-data-tiling
  - --iree-dispatch-creation-data-tiling
  - --iree-global-opt-use-im2col-for-convs
  - --iree-preprocessing-pass-pipeline
  - --iree-codegen-mmt4d-use-intrinsics
  - --iree-llvmcpu-enable-ukernels
  - --iree-llvmcpu-link-ukernel-bitcode
  - --iree-llvmcpu-enable-vector-contract-custom-kernels
  - --iree-llvmcpu-loop-vectorization
  - --iree-llvmcpu-target-vector-width-in-bytes
  - --riscv-v-fixed-length-vector-lmul-max
