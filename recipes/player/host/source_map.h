/* Where in the model an operation of the host program came from. An executable's own table is no
 * substitute: for a function that IREE has inlined into a wrapper, as it does with plain MLIR, that
 * has only the function's line, and it has one line for a kernel that many layers share. */
#pragma once

#include "recipes/player/host/module.h"

/* For the operation that ends at `end` in the routine's code. Gives the file's path, or NULL if the
 * module does not tell. */
char *source_map_find(const Module *module, const Routine *routine, size_t end, int *line);

/* The set of lines at which code was inlined, none of which is an operation's own. NULL if that
 * exported function was inlined, and the module does not tell where. */
GHashTable *source_map_call_sites(const Module *module, const Routine *routine);
