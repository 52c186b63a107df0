/* The steps of a build that has been checked. */
#pragma once

#include "core/plan/plan.h"
#include "targets/merlin/toolchain/build/configure.h"

#define SYSTEM_CMAKE "/usr/bin/cmake"

typedef struct {
    Settings settings;
    BuildPaths paths;
    List *env;       /* of its commands */
    Json *facts;     /* for last_build_write(), from when it began */
    bool was_broken; /* an earlier build may have left half a compiler */
} Build;

void build_add_steps(Plan *plan, Build *build);
