/* The part of `run` that all backends share: getting something to run, and publishing the result.
 */
#pragma once

#include "recipes/run/backend.h"
#include "targets/compile/compile.h"

/* All of it belongs to the plan. */
struct Run {
    const Backend *backend;
    const Args *args; /* of `run`: the plan's, unless another command has made them */
    const char *target;
    const char *hw; /* or NULL */
    const char *model;
    const char *source;             /* as the user named it */
    const Compilation *compilation; /* NULL if that is a .vmfb or a program already */
    bool is_program;
    const char *artifact; /* what to run, by its name among the job's artifacts */
    const char *path;     /* where users find it; for messages and dry runs only */
    GString *printed;     /* if set, gets a copy of what a program prints on a board */
    bool passes_status;   /* the job exits with the program's status */
};

extern const Option run_options[];

bool run_plan(Plan *plan, const Backend *backend, GError **error);

/* Adds only the steps that make the artifact, for `args` that are no sweep. */
Run *run_prepare(Plan *plan, const Backend *backend, const Args *args, GError **error);

/* Fails if one of these options is given. `why` follows its name. */
bool run_refuse(const Run *run, Words options, const char *why, GError **error);

int run_repetitions(const Run *run);

/* The hash of one of the job's artifacts; NULL before the job runs. */
const char *run_artifact_hash(const Plan *plan, const char *name);

/* Adds what was run and how to `result`, which has the verdict and the measurements. The
 * `runtime` and `wrapper` in its `settings` become part of the variant. */
bool run_publish(Step *step, const Run *run, Json *result, GError **error);

/* {"name", "unit", "mean", "samples"}; `samples` has at least one number. */
Json *measurement_json(const char *name, const char *unit, Json *samples);

/* Samples are gathered in an object, by name, and then become measurements in nanoseconds. */
void samples_add(Json *samples, const char *name, double nanoseconds);
Json *samples_to_measurements(Json *samples);

/* Those of the backend's that change what is measured. A program brings its own run-time. */
Json *run_settings(const Workspace *ws, const Run *run);

/* What run_plan() checks before it makes a sweep. */
bool run_check_request(const Args *args, GError **error);
