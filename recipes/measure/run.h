/* The part of `run` that all backends share: getting something to run, and publishing the result.
 */
#pragma once

#include "recipes/backend.h"
#include "targets/compile/compile.h"

/* All of it belongs to the plan. */
struct Run {
    const Backend *backend;
    const char *target;
    const char *hw; /* or NULL */
    const char *model;
    const char *source;             /* as the user named it */
    const Compilation *compilation; /* NULL if that is a .vmfb or a program already */
    bool is_program;
    const char *artifact; /* what to run, by its name among the job's artifacts */
    const char *path;     /* where users find it; for messages and dry runs only */
};

extern const Option run_options[];

bool run_plan(Plan *plan, const Backend *backend, GError **error);

/* Adds what was run and how to `result`, which has the verdict and the measurements. */
bool run_publish(Step *step, const Run *run, Json *result, GError **error);

/* {"name", "unit", "mean", "samples"}; `samples` has at least one number. */
Json *measurement_new(const char *name, const char *unit, Json *samples);
