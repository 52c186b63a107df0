/* Merlin's record of one "run", which is any command as a Ray job, and how its status is kept up.
 */
#pragma once

#include "core/ray/client.h"
#include "recipes/ray/merlin/state.h"

/* These are below --state-root, with the run's id. The request is locked while it is submitted. */
#define RUN_RECORD_PATH "runs/%s/run_record.json"
#define RUN_REQUEST_PATH "runs/%s/run_request.json"

typedef struct {
    const Args *args;
    char *path;
    Json *record;
    Ray *ray; /* once the cluster has been asked */
    bool has_submitter;
} RayRun;

/* Fills a zeroed run. */
bool ray_run_load(RayRun *run, const Args *args, const char *id, GError **error);
void ray_run_clear(RayRun *run);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RayRun, ray_run_clear)

const char *ray_run_field(const RayRun *run, const char *key); /* "" if it is absent */
bool ray_run_is(const RayRun *run, const char *status);
bool ray_run_has_ended(const RayRun *run); /* completed, failed or cancelled */
bool ray_run_was_submitted(const RayRun *run);

bool ray_run_set_status(RayRun *run, const char *status, const char *message, GError **error);

/* Asks the cluster for the status, and records it. */
bool ray_run_refresh(RayRun *run, GError **error);

void ray_run_show(const RayRun *run, GString *out);
