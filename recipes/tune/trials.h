/* Trying candidates. Each compile and each run is a child job with --trial, so it takes its turn
 * at CPUs and devices, uses the cache, and is checked just as the user's own would be. Only the
 * jobs that fail are kept, for their logs. */
#pragma once

#include "recipes/tune/candidates.h"
#include "recipes/tune/tuning.h"

typedef struct {
    Step *step;
    const Tuning *tuning;
    Candidates *candidates;
    int64_t deadline; /* by the monotonic clock; jobs that are left then are cancelled */
} Trials;

/* How long each job may take before its candidate is cut short. */
typedef struct {
    double seconds;
    bool is_fair; /* it follows from what other candidates took, and not from the budget */
} Limit;

/* Sets the `code` of each Candidate, or else its fate. These fail only if the job is stopped. */
bool trials_compile(Trials *trials, const GPtrArray *batch, Limit limit, GError **error);

/* Runs each, and sets its fate. One that has passed before keeps that unless it is now found to be
 * wrong or to fail; its `runs` tell whether it was measured. */
bool trials_run(Trials *trials, const GPtrArray *batch, Limit limit, GError **error);

/* The `run` that measures a candidate, as a user would give it. */
Args *trials_run_args(const Tuning *tuning, const Candidate *candidate);

double trials_seconds_left(const Trials *trials);
