/* The components of `setup`. */
#pragma once

#include "core/plan/plan.h"

#define PREBUILT_REPOSITORY "ucb-bar/merlin"
#define PREBUILT_LATEST "latest"

bool plan_env(Plan *plan, const Args *args, GError **error);
bool plan_submodules(Plan *plan, const Args *args, GError **error);
bool plan_prebuilt(Plan *plan, const Args *args, GError **error);

/* Its steps need no `cleanup`, and only what toolchains_hold() holds. */
bool plan_toolchains(Plan *plan, const Args *args, GError **error);
void toolchains_hold(Plan *plan);

bool doctor_show(const Args *args, GString *out, GError **error);
