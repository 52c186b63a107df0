/* Results: one JSON file each in STATE/results, which outlives its job. */
#pragma once

#include "core/run/plan.h"

extern const Subject results_subject;

/* Adds the job and the time, stores it durably, and sums it up in the job's log and status. */
bool result_publish(Step *step, Json *result, GError **error);
