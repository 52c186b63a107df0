/* FireSim's build farm and run farm: the hosts on which it works. Each is a section of a
 * configuration file, which names a base recipe and overrides some of that recipe's arguments. */
#pragma once

#include "recipes/chipyard/firesim/design.h"

/* The first host of a farm. The strings belong to the Chipyard. */
typedef struct {
    const char *host;
    const char *directory; /* in which FireSim works there */
    bool is_local;
} Farm;

/* These change what cannot work for the design in the farm of config_build.yaml or of
 * config_runtime.yaml, and fill in `farm`. */
bool farm_adapt_for_builds(const Design *design, Json *config, Farm *farm, GError **error);
bool farm_adapt_for_runs(const Design *design, Json *config, Farm *farm, GError **error);
