/* The pool of workers, which do for the mount's loop all that could block.
 *
 * The loop touches no file and takes no lock, since either can stall or lead back into the mount.
 * It calls a work function in a worker instead, and goes on. Each call gets a worker to itself, so
 * only the program that caused it waits for it.
 *
 *  1. pool_call() queues the call. Calls are sent in order, each to the oldest idle worker, which
 *     has the most in its caches, or else to a new one.
 *  2. If no worker can be started, the queue is tried again after each return, and on a timer. A
 *     call that has been queued for five seconds fails.
 *  3. If the caller wants to hear of a stall, a timer samples the worker's state until it returns.
 *  4. The output goes to the caller, and the worker is idle again. Soon after, all but two of the
 *     idle workers are ended.
 *
 * A call is abandoned by killing its worker. The one thing that cannot be undone is storing a job,
 * so a worker that has begun to do that is left to finish. */
#pragma once

#include "fs/worker/worker.h"

typedef struct {
    WorkFunc function;

    /* Never called before pool_call() has returned. `output` is not NULL, even with an `error`. */
    void (*returned)(void *data, Message *output, const GError *error);

    /* If set, is called once if the output will not come soon. `returned` still follows. */
    void (*stalled)(void *data);
    void *data;

    /* The function keeps state between calls, so it has a worker that does nothing else. */
    bool keeps_worker;
} CallSpec;

/* A stalled call that nobody waits for still takes a worker. A user of the pool that has this many
 * abandons any further one. */
#define MOST_STALLED_CALLS 16

typedef struct Call Call; /* lives until it has returned or is abandoned */

void pool_start(Workspace *ws);

/* Empties `input`, which the caller still frees. */
Call *pool_call(const CallSpec *spec, Message *input);

/* Ends the work without a callback. False if it is storing a job: then the call still returns. */
bool pool_abandon(Call *call);
