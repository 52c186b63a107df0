/* The `firesim` section of a recipe, checked and completed. */
#pragma once

#include "recipes/chipyard/chipyard.h"

#define MAKEFRAG "TARGET_PROJECT_MAKEFRAG"

/* All of it belongs to the Chipyard. */
typedef struct {
    Chipyard *cy;
    const char *name;      /* of its build recipe, and of the hwdb entry that it registers */
    const char *hw_config; /* the hwdb entry that it runs on */
    const char *platform;
    const char *quintuplet;
    Json *build; /* as FireSim's config_build_recipes.yaml wants it */
    const Yaml *runtime, *workload;
    const char *shared_workload; /* the name that plain `firesim` commands use */
    const char *own_workload;    /* which no other recipe has */
} Design;

const Design *design_read(Chipyard *cy, GError **error);

/* For the plan's command, whose checkout must have FireSim. */
const Design *design_for_plan(Plan *plan, GError **error);
bool design_require_manager(Plan *plan, const Design *design, GError **error);

/* `firesim` with these words and the environment that it demands. Run it in FIRESIM. */
Words design_manager(const Design *design, Words words);
