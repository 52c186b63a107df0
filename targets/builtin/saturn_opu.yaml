# The Saturn vector unit with its outer-product unit (OPU). The flags are Merlin's,
# and RVV_BASELINE has those of its benchmark programs.
# +xopu and the passes under `models` exist only in Merlin's own compiler.
default_hw: OPU

generic:
  - --iree-hal-target-backends=llvm-cpu
  - --iree-llvmcpu-target-triple=riscv64-unknown-linux-gnu
  - --iree-llvmcpu-target-abi=lp64d
  - --iree-opt-data-tiling=true
  - --iree-dispatch-creation-data-tiling=true
  - --iree-llvmcpu-enable-ukernels=mmt4d,pack,query_tile_sizes  # `unpack` would hang the OPU
  - --iree-llvmcpu-link-ukernel-bitcode=true
  - --iree-llvmcpu-enable-vector-contract-custom-kernels=true
  - --iree-vm-bytecode-module-strip-source-map=true
  - --iree-vm-emit-polyglot-zip=false

targets:
  OPU:  # for models made of matrix products
    - --iree-opt-level=O3
    - --iree-llvmcpu-target-cpu-features=+m,+a,+f,+d,+c,+v,+zvl128b,+xopu
    - --iree-llvmcpu-target-vector-width-in-bytes=16
  OPU_LLM:  # for attention, whose preprocessing O3 would undo
    - --iree-llvmcpu-target-cpu-features=+m,+a,+f,+d,+c,+v,+zvl128b,+xopu
    - --iree-llvmcpu-target-vector-width-in-bytes=16
  OPU_IM2COL:  # for convolutions; the run-time finds the OPU by itself
    - --iree-llvmcpu-target-cpu-features=+m,+a,+f,+d,+c,+v,+zvl128b
    - --iree-llvmcpu-target-vector-width-in-bytes=16
  RVV:  # needs 256-bit vectors
    - --iree-opt-level=O3
    - --iree-llvmcpu-target-cpu-features=+m,+a,+f,+d,+c,+v,+zvl256b
    - --iree-llvmcpu-target-vector-width-in-bytes=32
  RVV_BASELINE:  # what Merlin's benchmarks compare the OPU with; micro-kernels would use the OPU
    - --iree-opt-level=O3
    - --iree-llvmcpu-target-cpu-features=+m,+a,+f,+d,+c,+v,+zvl128b
    - --iree-llvmcpu-target-vector-width-in-bytes=16
    - --iree-llvmcpu-enable-ukernels=none
    - --iree-llvmcpu-link-ukernel-bitcode=false
    - --iree-opt-data-tiling=false
    - --iree-dispatch-creation-data-tiling=false

quantized:
  - --iree-llvmcpu-skip-intermediate-roundings=true
  - --iree-llvmcpu-stack-allocation-limit=64mib

# By the name of the directory that a model is in.
models:
  tinyllama:
    - --iree-preprocessing-pass-pipeline=builtin.module(func.func(iree-preprocessing-collapse-multi-n-contractions))
  dronet: &im2col
    - --iree-preprocessing-pass-pipeline=builtin.module(util.func(iree-preprocessing-convert-conv-to-channels-last), util.func(iree-global-opt-quantized-conv-to-conv), util.func(iree-global-opt-convert-conv2d-to-img2col))
  mobilenet_v2: *im2col
  glpdepth: *im2col
  yolov8_nano: *im2col
