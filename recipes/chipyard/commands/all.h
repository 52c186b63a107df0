/* `chipyard all`: a child job for each step of a recipe that is missing or stale. */
#pragma once

#include "core/plan/plan.h"

bool plan_all(Plan *plan, const Args *args, GError **error);
