/* Merlin's Ray "run" as targetgen asks for one. recipes/ray/merlin/ does the work. */
#pragma once

#include "core/base/json.h"
#include "core/op/args.h"

#define RAY_STATE_ROOT "build/generated/ray"

typedef struct {
    const char *target;
    const char *workflow;
    const char *source;
    const char *target_dir; /* absolute */
    Words command;
    Words variables; /* to send along, by name; or NULL */
    Json *metadata;  /* strings; or NULL */
} RayRunRequest;

/* Records the run below the --state-root of `args`, submits it, and appends its `Label: value`
 * lines. A run that is `blocked` or in `error` is recorded and shown too, and then this fails. */
typedef bool (*RayRunFunc)(const Args *args, const RayRunRequest *request, GString *out,
                           GError **error);

/* main() sets this, since nothing here may call into recipes/. */
extern RayRunFunc ray_run_submitter;
