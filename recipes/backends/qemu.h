/* The backend `qemu`: RISC-V Linux programs on this machine, for their outputs and not their speed.
 */
#pragma once

#include "recipes/run/backend.h"

extern const BackendKind qemu_kind;
