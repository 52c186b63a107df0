/* `chipyard validate`: lists every way in which the checkout differs from a recipe. */
#pragma once

#include "core/plan/plan.h"

bool plan_validate(Plan *plan, const Args *args, GError **error);
