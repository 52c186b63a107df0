/* `run --cmake-target`: Merlin's own benchmark programs, built and then run as a sweep. */
#pragma once

#include "core/plan/plan.h"

bool plan_benchmarks(Plan *plan, const Args *args, GError **error);
