/* Results: one JSON file each in STATE/results, which outlives its job. docs/results.md gives the
 * format. */
#pragma once

#include "core/plan/plan.h"

extern const Subject results_subject;

/* Adds the job, the time and what else `result` does not say of its origin, stores it durably, and
 * sums it up in the job's log and status. A job may publish several. */
bool result_publish(Step *step, Json *result, GError **error);

/* Likewise, but writes nothing to the log. Gives the result's id. */
char *result_store(Step *step, Json *result, GError **error);
