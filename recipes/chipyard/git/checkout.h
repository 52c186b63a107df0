/* `chipyard checkout`: moves Chipyard and its submodules to a recipe's commits. It never forces,
 * stashes or cleans, and it starts git only in directories that are work trees of their own. */
#pragma once

#include "core/plan/plan.h"

bool plan_checkout(Plan *plan, const Args *args, GError **error);
