/* `ray jobs ...` and `ray artifacts ...`: any command as a Ray job, recorded as Merlin's "runs". */
#pragma once

#include "core/ray/state.h"

typedef struct {
    const char *target;
    const char *workflow;
    const char *source;
    const char *target_dir; /* absolute */
    Words command;
    Words variables; /* to send along, by name; or NULL */
    Json *metadata;  /* strings; or NULL */
} RunRequest;

extern const Subject ray_runs_subject;

/* Records the run below the --state-root of `args`, submits it, and appends its `Label: value`
 * lines. A run that is `blocked` or in `error` is recorded and shown too, and then this fails. */
bool ray_run_submit(const Args *args, const RunRequest *request, GString *out, GError **error);
