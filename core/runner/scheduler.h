/* Who gets which resources. Pure: it has no clock, no files and no sockets.
 *
 * Claims are served by priority, then by job id. A claim gets all it wants or nothing. One that
 * must wait keeps later claims from the resource it lacks and from those before that in the order
 * of needs.h, so it cannot starve; resources after that stay free for others. */
#pragma once

#include "core/job/needs.h"
#include "core/job/store.h"

/* A job that has just started will soon want something. Until it has said what, later claims leave
 * everything (while it plans) or the CPU (while it prepares) to it. */
typedef enum { EXPECTS_NOTHING, EXPECTS_CPU, EXPECTS_ANYTHING } Expectation;

/* What one process of a job holds and wants. */
typedef struct {
    JobId job;
    int priority;
    Expectation expects;
    Needs *holds;
    Needs *wants;      /* NULL unless it waits; includes what it holds and keeps */
    char *next_device; /* which it will want once it has prepared, and keeps its turn at */

    /* A pass sets these for a claim that must wait. */
    const char *lacks; /* a name in `wants` */
    JobId blocker;     /* a job that holds that, or is ahead in line for it; may be 0 */

    /* These are the caller's. */
    void *link;
    int64_t since;
} Claim;

typedef struct {
    int64_t slots;
    int64_t memory_mib;
} Capacity;

int claim_compare(const Claim *a, const Claim *b);

/* Sorts `claims`. Each that can be served has its `wants` moved to `holds`. Gives those. */
GPtrArray *scheduler_pass(GPtrArray *claims, const Capacity *capacity);
