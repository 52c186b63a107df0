/* How much memory a design has, so that a model that does not fit is refused before it runs. */
#pragma once

#include "recipes/chipyard/chipyard.h"

/* The backend's `memory`, else what the device tree at that path says, which may be NULL, else the
 * recipe's `memory`, else `usual`. */
bool memory_of_design(Chipyard *cy, const char *device_tree, const char *usual, uint64_t *bytes,
                      GError **error);
