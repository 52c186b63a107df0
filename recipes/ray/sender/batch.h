/* A batch is one Ray job that does some tasks in turn. This is what start.h and follow.h share. */
#pragma once

#include "core/plan/step.h"
#include "recipes/ray/protocol/event.h"
#include "recipes/ray/protocol/node.h"
#include "recipes/ray/sender/task.h"

/* How the command of each of our Ray jobs begins. */
#define ENTRYPOINT "exec \"${" NODE_PROGRAM_VARIABLE ":-merlinfs}\" ray "

/* Gets each event of a task. By the time of its end, its large outputs are in its job's directory;
 * see download.h. */
typedef struct {
    void (*on_event)(RayTask *task, const TaskEvent *event, void *data);
    void *data;
} TaskListener;

/* What all the batches of one step share. */
typedef struct {
    Step *step;
    Ray *ray;
    Json *variables;
    char *secret; /* see core/ray/cipher.h */
    const TaskListener *listener;
} RaySession;

typedef struct {
    const RaySession *session;
    Plan *plan; /* the step's */
    char *id;
    GPtrArray *tasks; /* by position; in an earlier try's batch, some are only placeholders */
    RayTask *example; /* a real one of them */

    /* Once it runs. */
    char *node;
    char *node_resource; /* which only that node has; or NULL */
    bool has_cpus;

    int parts_read;
    bool complete;        /* its last part is among those */
    int damaged_in_a_row; /* downloads */
    bool withdrawn;       /* we have asked Ray to stop it */
    int64_t heard_at;     /* when Ray last gave its status or a part */
    int64_t silent_since; /* 0 while Ray answers */
} RayBatch;

/* Passes an event on to the listener, unless the task has ended. */
void session_notify(const RaySession *session, RayTask *task, const TaskEvent *event);

/* Likewise for an end that does not come from the node. */
void session_fail_task(const RaySession *session, RayTask *task, int exit_status, const char *why);

RayBatch *ray_batch_new(const RaySession *session, const char *id);
void ray_batch_free(RayBatch *batch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RayBatch, ray_batch_free)

char *ray_batch_directory(const RayBatch *batch); /* for its downloads */

/* Whether its one task is that of the step's own job, and not a child's. */
bool ray_batch_is_own(const RayBatch *batch);

/* Sets what the jobs that follow the batch show in their status. */
void ray_batch_show_activity(const RayBatch *batch, const char *text);

/* Notes the node that Ray's record of it names, if that is not known yet. */
void ray_batch_note_node(RayBatch *batch, const RayJob *job);

/* Has the node remove the batch's report. If that never happens, a later batch does it. */
void ray_batch_discard_report(const RayBatch *batch);

/* The job's record lists the batches whose end is not known, for a retry to pick up. Under this
 * key it has, by batch, [job, digest] for each task; or null once the batch is settled. */
#define UNSETTLED "ray_unsettled"

bool ray_batch_record_unsettled(const RayBatch *batch, GError **error);
void ray_batch_record_settled(const RayBatch *batch);
