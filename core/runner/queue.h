/* The runner's picture of the unfinished jobs: which wait for others, which are next, and which
 * have a supervisor. All of it is rebuilt from the disk by queue_open(). */
#pragma once

#include "core/plan/link_message.h"

typedef struct Queue Queue;

/* What the queue has the runner do. A link is the runner's, and means nothing here. */
typedef struct {
    void (*tell)(void *link, const LinkMessage *message);
    void (*ended)(JobId id, JobId parent);
    bool (*start_supervisor)(JobId id, const char *launcher, bool give_up);
} QueueHooks;

Queue *queue_open(Workspace *ws, const QueueHooks *hooks);
void queue_read_settings(Queue *queue);

/* Catches up with a job and with any submitted before it. False if it is not unfinished. */
bool queue_look(Queue *queue, JobId id);

/* A supervisor or a worker has sent a LINK_CLAIM, or its link has closed. */
void queue_take_claim(Queue *queue, void *link, const LinkMessage *message);
void queue_disconnect(Queue *queue, void *link);

/* The supervisor that was started for that job has gone. */
void queue_reap(Queue *queue, JobId id);

/* Starts supervisors and grants needs. Gives the milliseconds until it is next due, or -1. */
int queue_advance(Queue *queue);

bool queue_is_empty(const Queue *queue);
JobId queue_first_unfinished(const Queue *queue);
