/* The mount's loop touches no file and takes no lock, since any of those can stall or lead back
 * into the mount. It asks a worker instead, and goes on. Each spec gets a worker to itself, so
 * only its own caller waits for it. */
#pragma once

#include "fs/worker/worker.h"

typedef struct {
    WorkFunc function;
    /* Never called before pool_call() has returned. `output` is not NULL, even with an `error`. */
    void (*answered)(void *data, Message *output, const GError *error);
    /* If set, is called once if the output will not come soon. `answered` still follows. */
    void (*stalled)(void *data);
    void *data;
    bool
        keeps_worker; /* the function remembers things, so it has a worker that does nothing else */
} CallSpec;

/* A stalled spec that nobody waits for still takes a worker. Who has more than this many
 * abandons the rest. */
#define MOST_UNAWAITED 16

typedef struct Call Call; /* a spec that has been asked, until it is answered */

void pool_start(Workspace *ws);

/* Uses the message up. */
Call *pool_call(const CallSpec *spec, Message *message);

/* Ends the work, and calls nothing. False if it is storing a job: then the output still comes. */
bool pool_abandon(Call *call);
