/* The directories that a user has looked up, which are the only ones that can have a watcher.
 *
 * Each has a snapshot. A round takes a new one of each directory that was marked, one at a time,
 * and queues a event for each difference. A directory whose snapshot stalls is passed by. */
#pragma once

#include "core/job/store.h"

typedef struct {
    void (*marked)(void);     /* something wants another round */
    void (*round_over)(void); /* its events are queued */
    void (*ended)(JobId job); /* which a full disk can keep out of the journal */
} WatchedHooks;

void watched_start(const WatchedHooks *hooks);

/* Calls `ready` once no change there can be missed, or that has stalled. Without `ready`, or after
 * a stall, each of its files counts as changed when the first snapshot comes. */
void watched_add(const char *directory, void (*ready)(void *data), void *data);
void watched_forget(const char *directory);

/* When a name last came or went there, as far as this mount has seen; else 0. */
int64_t watched_time(const char *directory);

void watched_mark(const char *directory);
void watched_mark_job(JobId job, bool has_ended); /* its directory, and any whose newest it is */
void watched_mark_all_jobs(void);
void watched_mark_all_others(void); /* for changes whose reach is unknown */

/* For an event of the lazy notifier. False if that watch is not a job's. */
bool watched_mark_by_watch(int watch);

void watched_begin_round(void);

/* For the jobs and mirrored collections, which snapshots leave out. */
void watched_announce(const char *directory, const char *name, bool created);
const char *watched_mirror_of(int watch); /* NULL if there is none */
