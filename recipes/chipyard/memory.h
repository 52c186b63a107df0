/* How much memory a design has, so that a model that does not fit is refused before it runs. */
#pragma once

#include "recipes/chipyard/chipyard.h"

/* The bytes at 0x80000000; 0 if there is no such file, or it does not say. */
uint64_t memory_in_device_tree(const char *path);

/* The backend's `memory`, else `elaborated` unless that is 0, else the recipe's `memory`, else
 * `usual`. */
bool memory_of_design(Chipyard *cy, uint64_t elaborated, const char *usual, uint64_t *bytes,
                      GError **error);
