/* Storing a result: one JSON file in STATE/results, which outlives its job. */
#pragma once

#include "core/plan/plan.h"
#include "recipes/results/result.h"

#define TRIAL_RESULT "result" /* under --trial, it is the artifact result.json instead */

/* Adds the job, the time and what else the result does not say of its origin, stores it durably,
 * and sums it up in the job's log and status. A job may publish several. */
bool result_publish(Step *step, Result *result, GError **error);

/* Likewise, but writes nothing to the log. Gives the result's id. */
char *result_store(Step *step, Result *result, GError **error);
