# This machine, with every feature that its CPU has.

# For models with fixed shapes. Older releases lack the second flag, and the first alone makes some
# of their models slower.
for_speed:
  "3.14":
    - --iree-opt-data-tiling=true
    - --iree-global-opt-use-im2col-for-convs

generic:
  - --iree-hal-target-device=local
  - --iree-hal-local-target-device-backends=llvm-cpu
  - --iree-llvmcpu-target-cpu=host
