#pragma once

#include "core/plan/plan.h"

bool plan_checkout(Plan *plan, const Args *args, GError **error);
