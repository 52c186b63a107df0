/* Linux tells nobody how long RISC-V's vectors are, and boards have no compiler. So a program of
 * seven instructions asks the CPU. */
#pragma once

#include "recipes/backends/shell/shell.h"

/* Completes the machine's `isa`, if it or its wrapper may be RISC-V. */
bool probe_vectors(Shell *shell, Step *step, GError **error);
