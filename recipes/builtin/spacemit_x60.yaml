# A board with the SpacemiT K1, reached over SSH.
name: spacemit-x60
mode: board

merlin:
  target: spacemit_x60
  profile: spacemit
  toolchain: build_tools/riscv-tools-spacemit/spacemit-toolchain-linux-glibc-x86_64-v1.1.2
