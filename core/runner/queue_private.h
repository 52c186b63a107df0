/* What queue.c, which keeps the entries, shares with queue_advance.c, which acts on them. */
#pragma once

#include "core/runner/queue.h"
#include "core/runner/scheduler.h"

#define MOST_DEATHS 3 /* of a job's supervisors, before it is given up */

/* queue.c explains these. */
typedef enum { HELD, BLOCKED, IN_LINE, SUPERVISED, UNSUPERVISED } EntryState;

typedef struct {
    EntryState state;
    Claim claim; /* the supervisor's */
    JobId parent;
    const char *launcher;    /* interned */
    GSequence *line;         /* of its place */
    GSequenceIter *position; /* while IN_LINE */
    guint blockers;          /* while BLOCKED */
    GArray *dependents;      /* the JobIds of those that it holds or blocks */
    int deaths;
    char *reason; /* for its wait, as last told */
} Entry;

struct Queue {
    Workspace *ws;
    QueueHooks hooks;
    Capacity capacity;
    JobId highest;        /* that has been looked at */
    GHashTable *entries;  /* by id */
    GHashTable *lines;    /* by place */
    GPtrArray *scheduled; /* the admitted entries, but for those that need nothing */
    GPtrArray *workers;   /* the claims of parallel steps */
    int64_t reasons_due;  /* 0 while there are none to tell */
    int64_t paused_until;
};

int entry_compare(const void *a, const void *b, void *unused);

/* Takes the entry out of its line, if it is in one, and starts its first supervisor. */
void queue_admit(Queue *queue, Entry *entry);
void queue_start_supervisor(const Queue *queue, Entry *entry);
