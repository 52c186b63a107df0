#pragma once

#include "core/run/plan.h"

bool plan_checkout(Plan *plan, const Args *args, GError **error);
