/* The `firesim` section of a recipe, checked and completed. */
#pragma once

#include "recipes/chipyard/locks.h"

#define MAKEFRAG "TARGET_PROJECT_MAKEFRAG"

/* All of it belongs to the Chipyard. */
typedef struct {
    Chipyard *cy;
    const char *name;      /* of its build recipe, and of the hwdb entry that it registers */
    const char *hw_config; /* the hwdb entry that it runs on */
    const char *platform;
    const char *quintuplet; /* PLATFORM-TARGET_PROJECT-DESIGN-TARGET_CONFIG-PLATFORM_CONFIG */
    Json *build;            /* as FireSim's config_build_recipes.yaml wants it */
    const Yaml *runtime, *workload; /* those sections of the recipe; each may be NULL */
    const char *shared_workload;    /* the workload's name for plain `firesim` commands */
    const char *own_workload;       /* its name for our jobs, which no other recipe has */
} Design;

const Design *design_read(Chipyard *cy, GError **error);

/* The FPGA's clock. */
double design_megahertz(const Design *design);

/* The design of the plan's command, whose checkout must have FireSim. */
const Design *design_for_plan(Plan *plan, GError **error);
bool design_require_manager(Plan *plan, const Design *design, GError **error);

/* `firesim` with these words and the environment that it demands. Start it in FIRESIM. */
Words design_manager(const Design *design, Words words);
