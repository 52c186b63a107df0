/* Who gets which resources. Pure: it has no clock, no files and no sockets.
 *
 * Claims are served by priority, then by job id. A claim gets all it wants or nothing. One that
 * must wait keeps later claims from the resource it lacks and from those before that in the order
 * of needs.h, so it cannot starve; resources after that stay free for others. */
#pragma once

#include "core/job/store.h"
#include "core/plan/needs.h"

typedef struct {
    JobId job;
    int priority;
    /* A job that has just started will soon want something. Until it has said what, later claims
     * leave everything (while it plans) or the CPU (while it prepares) to it. */
    enum { EXPECTS_NOTHING, EXPECTS_CPU, EXPECTS_ANYTHING } expects;
    char *bound_for; /* the device that it will want once it has prepared, and keeps its turn at */
    Json *holds;
    Json *wants;       /* NULL unless it waits; includes what it holds and keeps */
    const char *lacks; /* a name in `wants`, after scheduler_run() */
    JobId blocker;
    void *owner;   /* the caller's */
    int64_t since; /* likewise */
} Claim;

typedef struct {
    int64_t slots;
    int64_t memory_mib;
} Capacity;

int claim_compare(const Claim *a, const Claim *b);

/* Sorts `claims`. Each that can be served has its `wants` moved to `holds`, and goes to `grant`. */
void scheduler_run(GPtrArray *claims, const Capacity *capacity, void (*grant)(Claim *));
