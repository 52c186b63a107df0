#pragma once

#include "core/run/plan.h"

bool plan_validate(Plan *plan, const Args *args, GError **error);
