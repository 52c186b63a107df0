/* `setup`: from a fresh clone of Merlin to all that a build needs. Each component has its file. */
#pragma once

#include "core/plan/plan.h"

#define PREBUILT_REPOSITORY "ucb-bar/merlin"
#define PREBUILT_LATEST "latest"

extern const Subject setup_subject;

bool setup_plan_all(Plan *plan, const Args *args, GError **error);
bool setup_plan_env(Plan *plan, const Args *args, GError **error);
bool setup_plan_submodules(Plan *plan, const Args *args, GError **error);
bool setup_plan_prebuilt(Plan *plan, const Args *args, GError **error);

/* For the sake of setup_plan_all(), its steps have no `cleanup`, and need only what
 * toolchains_hold() holds. */
bool setup_plan_toolchains(Plan *plan, const Args *args, GError **error);
void toolchains_hold(Plan *plan);

bool setup_show_status(const Args *args, GString *out, GError **error);
