/* `results compare --fail-over`: whether anything has got slower, or has begun to fail.
 *
 * Where the user has chosen a baseline, each variant is held against that. Any other is held
 * against its own past. Nothing is held against a run on another build of the hardware. */
#pragma once

#include "core/op/args.h"
#include "recipes/results/comparison.h"

extern const Option gate_options[];

/* Fails with a line for each finding. `out`, which may be NULL, gets what was compared. */
bool gate_check(const Args *args, const Comparison *comparison, GString *out, GError **error);
