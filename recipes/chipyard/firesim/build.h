#pragma once

#include "core/run/plan.h"

bool plan_bitstream(Plan *plan, const Args *args, GError **error);
