#pragma once

#include "core/plan/plan.h"

bool plan_validate(Plan *plan, const Args *args, GError **error);
