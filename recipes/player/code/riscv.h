/* What RISC-V kernels consist of. */
#pragma once

#include "recipes/player/code/executable.h"

/* Sets the kernels' flags, and lists the instructions that trip an old qemu. */
void riscv_scan(Executable *executable);
