/* From the Outcomes of a batch to published results, and to the job's success or failure. */
#pragma once

#include "recipes/run/batch.h"

/* Publishes a result for each Outcome that has none yet. Fails, with the first reason, unless every
 * run passed or its failure is accepted. */
bool judge_batch(Step *step, Batch *batch, GError **error);

/* "; " and what was running when it ended, or "". It belongs to the plan. */
const char *judge_last_activity(Plan *plan, const Outcome *outcome);
