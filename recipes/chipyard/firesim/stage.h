/* A recipe's standing workload: `stage-workload` and `run-workload`. */
#pragma once

#include "recipes/chipyard/firesim/design.h"

bool plan_stage(Plan *plan, const Args *args, GError **error);
bool plan_run_workload(Plan *plan, const Args *args, GError **error);

Finding stage_inspect(const Design *design, bool scan);
Finding run_workload_inspect(const Design *design);
