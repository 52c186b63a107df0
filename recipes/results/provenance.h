/* What produced a result. */
#pragma once

#include "core/plan/plan.h"
#include "recipes/results/result.h"

/* Fills in the plan's command, the workspace's commit, and how the artifact was compiled. */
void provenance_add(Result *result, const Plan *plan);
