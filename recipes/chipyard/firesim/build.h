/* `build-bitstream`: checks what it can, has FireSim's manager build the design, follows the log,
 * and records beside the bitstream what it was made from. */
#pragma once

#include "core/plan/plan.h"

bool plan_bitstream(Plan *plan, const Args *args, GError **error);
