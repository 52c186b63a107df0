# The SpacemiT K1's X60 cores: RV64GC with 256-bit vectors. The flags are Merlin's.
default_hw: RVV

generic:
  - --iree-hal-target-backends=llvm-cpu
  - --iree-llvmcpu-target-triple=riscv64-unknown-linux-gnu
  - --iree-llvmcpu-target-abi=lp64d
  - --iree-opt-data-tiling=true
  - --iree-llvmcpu-enable-ukernels=none
  - --iree-llvmcpu-link-ukernel-bitcode=false
  - --iree-execution-model=async-external

targets:
  RVV:
    - --iree-llvmcpu-target-cpu-features=+m,+a,+f,+d,+c,+v,+zvl256b
    - --iree-codegen-mmt4d-use-intrinsics
    - --iree-llvmcpu-enable-vector-contract-custom-kernels=true
    - --iree-llvmcpu-loop-vectorization=true
    - --iree-llvmcpu-target-vector-width-in-bytes=32
    - --riscv-v-fixed-length-vector-lmul-max=2
  scalar:
    - --iree-llvmcpu-target-cpu-features=+m,+a,+f,+d,+c
    - --iree-codegen-mmt4d-use-intrinsics=false
    - --iree-llvmcpu-enable-vector-contract-custom-kernels=false
    - --iree-llvmcpu-loop-vectorization=false

quantized:
  - --iree-llvmcpu-skip-intermediate-roundings=true

# By the name of the directory that a model is in.
models:
  dronet:
    - --iree-preprocessing-pass-pipeline=builtin.module(util.func(iree-global-opt-quantized-conv-to-conv, iree-preprocessing-convert-conv2d-to-img2col))
  smolVLA:
    - --iree-input-type=torch
    - --iree-opt-const-eval=false
    - --iree-input-promote-bf16-to-f32
    - --iree-opt-data-tiling=false
  smolvla_mx:
    - --iree-input-type=torch
    - --iree-opt-const-eval=false
    - --iree-global-opt-enable-demote-contraction-inputs-to-bf16=matmul
    - --iree-opt-data-tiling=false
  smolvlm_expert_decode: &untiled_onnx
    - --iree-input-type=onnx
    - --iree-opt-data-tiling=false
  smolvlm_expert_prefill: *untiled_onnx
  smolvlm_text: *untiled_onnx
  smolvlm_vision: *untiled_onnx
  action_in_projector: *untiled_onnx
  action_out_projector: *untiled_onnx
  state_projector: *untiled_onnx
  time_in_projector: *untiled_onnx
  time_out_projector: *untiled_onnx
