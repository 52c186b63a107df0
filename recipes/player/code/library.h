/* The table through which IREE's run-time finds the kernels of an executable. */
#pragma once

#include "recipes/player/code/executable.h"

/* Fills in `kernels` and `constant_count`, but for what only a look at the code can tell. */
bool library_read(Executable *executable, GError **error);
