/* A task is one job's command, made fit for a node: its order, and the files that go with it. */
#pragma once

#include "core/ray/package.h"
#include "recipes/ray/protocol/fingerprint.h"
#include "recipes/run/run.h"

/* What planning has found out about a command. It belongs to the plan. */
typedef struct {
    const Compilation *compilation; /* or NULL */
    const Backend *backend;         /* of a run */
    Run *run;                       /* unless it works in a checkout */
    const char *target;
    const char *checkout; /* if it works in a checkout: the resource of the nodes that have one */
} Work;

typedef struct {
    JobId job;
    char *order;              /* as text */
    Hash digest;              /* of all that decides how it ends */
    GArray *files;            /* of Member; those from the cache have no name */
    Fingerprint *fingerprint; /* if it compiles */

    /* The kind of node that it needs. */
    List *resources; /* it goes to a node that has the first of these that any has */
    bool whole_node;
    bool in_checkout;

    enum { TASK_WAITING, TASK_BEGUN, TASK_ENDED } state;
    int losses;          /* of batches, before it had begun */
    bool has_event_file; /* see event_file.h */
} RayTask;

/* For a step of this plan or of its parent. Reads every input. */
RayTask *ray_task_new(Step *step, Plan *plan, const Work *work, GError **error);
void ray_task_free(RayTask *task);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RayTask, ray_task_free)
