/* Learns of changes on the disk by inotify, and passes them on to watchers and waiters.
 *
 * Only directories that a user has looked up can have a watcher, so only those are followed. While
 * jobs are unfinished it also keeps a runner alive. With nothing happening, nothing wakes. */
#pragma once

#include "core/job/store.h"

/* `ended` is told of each job that has ended; 0 means that any may have. */
bool news_start(Workspace *ws, void (*ended)(Workspace *, JobId), GError **error);

void news_watch(const char *directory);
void news_forget(const char *directory);

/* The mount itself has changed something in that directory (or NULL), or needs the runner. */
void news_stir(const char *directory);

/* When a name last came or went there, as far as this mount has seen; else 0. */
int64_t news_time(const char *directory);
