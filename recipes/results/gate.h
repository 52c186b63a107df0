/* `results compare --fail-over`: whether anything has got slower, or has begun to fail.
 *
 * Each variant is held against its own past, and against the baseline if the command names one.
 * Nothing is held against a run on another build of the hardware. */
#pragma once

#include "core/op/args.h"
#include "recipes/results/comparison.h"

extern const Option gate_options[];

/* Fails with a line for each finding. `out`, which may be NULL, gets what was compared. */
bool gate_check(const Args *args, const Comparison *comparison, GString *out, GError **error);
