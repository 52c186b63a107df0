/* Makes inotify work on the tree, and wakes those who wait for jobs.
 *
 * The kernel raises inotify events only for system calls, and most of the tree changes without one.
 * So a change takes this way from the disk to a user's watcher:
 *
 *  1. The mount hears of it, by inotify watches of its own on the real files (disk.h). A change of
 *     a job's state is read from the journal (journal.h).
 *  2. The directories of the tree that may show it are marked, if a user has looked them up and so
 *     may be watching (watched.h). If its reach is unknown, all are, except those of jobs.
 *  3. A pass begins (passes.h). A worker scans each marked directory (scan.h), and each difference
 *     from its last snapshot (snapshot.h) is queued as an event (events.h). Jobs and results are
 *     too many for snapshots, so their coming and going is queued at once.
 *  4. The notifier, a process of ours, makes a system call on the mount for each event, which the
 *     mount answers without doing anything (notifier.h). The kernel tells the watchers.
 *  5. Readers of `wait` are told which jobs have ended (endings.h).
 *
 * While jobs are unfinished, the mount also keeps a runner alive (keep_runner.h). While nothing
 * happens, no timer is set and nothing wakes. */
#pragma once

#include "core/job/store.h"

/* Call it before the mount exists. Watchers will hear of all that happens from now on. */
bool monitor_open(Workspace *ws, GError **error);

/* `on_ended` is told of each job that has ended, as in endings.h. `on_ready` is called once the top
 * directory is watched. */
void monitor_start(const Workspace *ws, void (*on_ended)(JobId), void (*on_ready)(void *unused));

/* For a change that the mount itself has made, in that directory and at the top. */
void monitor_note_change(const char *directory);
