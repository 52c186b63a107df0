/* Merlin's `benchmark`: dronet and mlp in one process, on the SpacemiT board. */
#pragma once

#include "core/plan/plan.h"

#define DUAL_BOARD "spacemit_x60"
#define DUAL_DIRECTORY "benchmarks/SpacemiTX60"

extern const Subject dual_subject;

extern const Option dual_compile_options[];
bool dual_plan_compile(Plan *plan, const Args *args, GError **error);

extern const Option dual_remote_options[];
bool dual_plan_remote(Plan *plan, const Args *args, GError **error);
