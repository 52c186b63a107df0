/* Checks, in seconds, for what would make a build fail hours after it began. */
#pragma once

#include "recipes/chipyard/firesim/config.h"

/* Checks that each class in a configuration such as `A_pkg.B` is defined below one of
 * `directories`. */
bool preflight_classes(Step *step, Chipyard *cy, const char *config, Words directories,
                       GError **error);

bool preflight_bitstream(Step *step, const Design *design, const Farm *farm, GError **error);
