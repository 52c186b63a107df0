/* The directories that a user has looked up, which are the only ones that can have a watcher.
 *
 * Each has a snapshot. A pass scans those that were marked, one at a time, and queues an event for
 * each difference. It does not wait for a scan that stalls, whose output is taken whenever it
 * comes. A job's directory is dropped once the job has ended, since it then changes no more. */
#pragma once

#include "core/job/store.h"
#include "fs/watch/events.h"

void watched_start(void (*request_pass)(void));

/* Calls `on_ready` once no change there can be missed, or the scan for that has stalled. Without
 * `on_ready`, or after a stall, all its files count as changed when the first snapshot comes. */
void watched_add(const char *directory, void (*on_ready)(void *data), void *data);
void watched_forget(const char *directory);

/* When a name last came or went there, as far as this mount has seen; else 0. */
int64_t watched_time(const char *directory);

/* Each marks directories for the next pass. */
void watched_mark(const char *directory);
void watched_mark_job(JobId job); /* its directory, and any place whose newest job it is */
void watched_mark_all_jobs(void);
void watched_mark_for_rescan(void); /* all but those of jobs, and renews their sources' watches */

/* `on_done` is called once the events are queued, perhaps before this returns. */
void watched_scan_marked(void (*on_done)(void));

/* For a job, or a member of a mirrored collection, which snapshots leave out. */
void watched_queue_event(const char *directory, const char *name, EventKind kind);

/* The directory that mirrors what an immediate inotify watch is on; NULL if there is none. */
const char *watched_mirror_of(int watch);
