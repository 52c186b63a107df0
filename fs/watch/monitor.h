/* Learns of changes on the disk by inotify, and passes them on to watchers and waiters.
 *
 * Each change marks directories. A pass then has their snapshots compared, and the notifier raise
 * the differences. While jobs are unfinished it also keeps a runner alive. With nothing happening,
 * nothing wakes. */
#pragma once

#include "core/job/store.h"

/* Before the mount exists. What happens from now on is news. */
bool monitor_open(Workspace *ws, GError **error);

/* `ended` is told of each job that has ended; 0 means that any may have. `ready` is called once
 * the top directory is watched. */
void monitor_start(void (*ended)(JobId), void (*ready)(void *unused));

/* The mount itself has changed something in that directory. */
void monitor_note_change(const char *directory);

void monitor_keep_runner(void);
