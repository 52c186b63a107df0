# This machine, with every feature that its CPU has.
generic:
  - --iree-hal-target-device=local
  - --iree-hal-local-target-device-backends=llvm-cpu
  - --iree-llvmcpu-target-cpu=host

# These make most models several times faster. Older releases lack the second, and the first alone
# makes some of their models slower.
since_release:
  "3.14":
    - --iree-opt-data-tiling=true
    - --iree-global-opt-use-im2col-for-convs
