/* `chipyard status` and `chipyard all`. */
#pragma once

#include "core/plan/plan.h"

bool show_recipe_status(const Args *args, GString *out, GError **error);
bool plan_all(Plan *plan, const Args *args, GError **error);
