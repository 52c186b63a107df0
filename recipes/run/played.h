/* Reading the Outcome of a run in which the player had a part. */
#pragma once

#include "recipes/run/output/outcome.h"
#include "recipes/run/run.h"

/* Completes the result from the player's report, and checks the outputs. Sets `*lacks_outputs` if
 * they were due and did not arrive whole. */
bool played_read(Step *step, const Run *run, Outcome *outcome, bool *lacks_outputs, GError **error);

/* Further lines on what to do about the result's fault, or its wrong outputs; or "". */
const char *played_advice(Plan *plan, const Run *run, const Result *result);
