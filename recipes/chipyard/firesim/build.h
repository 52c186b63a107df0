#pragma once

#include "core/plan/plan.h"

bool plan_bitstream(Plan *plan, const Args *args, GError **error);
