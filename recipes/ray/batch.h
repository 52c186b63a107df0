/* One Ray job that does some tasks in turn. Private to dispatch.c. */
#pragma once

#include "core/plan/step.h"
#include "recipes/ray/dispatch.h"

typedef struct {
    Step *step;
    Ray *ray;
    Json *variables;
    const char *secret; /* see core/ray/cipher.h */
    HearFunc hear;
} Courier;

typedef struct {
    const Courier *courier;
    GPtrArray *tasks;
    Task *example; /* one of them; others may only fill the places of an earlier try's */
    char *id;
    char *node;           /* once it runs */
    Json *on_its_node;    /* the fields of a submission that puts a small job there */
    int damaged;          /* fetches in a row */
    int parts;            /* read so far */
    bool complete;        /* its last part is among those */
    bool withdrawn;       /* we have asked Ray to stop it */
    int64_t asked;        /* when Ray last gave its status */
    int64_t silent_since; /* 0 while Ray answers */
} RayBatch;

/* Ends a task that its node has not, unless it has ended. */
void courier_end(const Courier *courier, Task *task, int exit_status, const char *why);

/* Adds the batches that interrupted tries have left in Ray, and takes their tasks out of `tasks`.
 * Stops those that have none of them. */
bool batches_pick_up(const Courier *courier, GPtrArray *tasks, GPtrArray *batches, GError **error);

RayBatch *batch_send(const Courier *courier, GPtrArray *tasks, Json *needs, GError **error);

/* Passes on its news. False once it is over; a task that has not ended then should be sent again.
 */
bool batch_follow(RayBatch *batch);

void batches_stop(GPtrArray *batches);
void batch_free(RayBatch *batch);
