/* `stage-workload`, which replaces a recipe's standing workload whole or not at all. */
#pragma once

#include "core/plan/plan.h"

bool plan_stage(Plan *plan, const Args *args, GError **error);
