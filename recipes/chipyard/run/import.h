/* `results import`: uartlogs of runs that were made by hand. */
#pragma once

#include "core/plan/plan.h"

extern const Option import_options[];

bool plan_import(Plan *plan, const Args *args, GError **error);
