/* The backend `spike`: the user's build of RISC-V's reference simulator, with its extensions. */
#pragma once

#include "recipes/run/backend.h"

extern const BackendKind spike_kind;
