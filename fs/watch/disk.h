/* The mount's own inotify instances, by which it hears of changes on the disk. The loop reads them.
 * Workers add the watches, since that looks up a path, which can block. */
#pragma once

#include "core/op/workspace.h"

#include <sys/inotify.h>

#define NAME_EVENTS (IN_CREATE | IN_DELETE | IN_MOVE)

typedef struct {
    Fd immediate; /* for the state directory and mirrored collections, where each event counts */
    Fd deferred;  /* for all else; it is read only as a pass begins, so that its events merge */
} DiskInotify;

extern DiskInotify disk_inotify;

/* Call it before any worker starts. */
bool disk_open(const Workspace *ws, GError **error);

/* Visits the events that are queued in one of the instances. */
void disk_read_events(int inotify, void (*visit)(const struct inotify_event *));

/* Gives the watch of the state directory, or -1. It is another if that directory is another. */
int disk_watch_state(const Workspace *ws);

/* Watches a directory or, while that does not exist, the nearest one above it that does. */
void disk_watch_nearest(const Workspace *ws, int inotify, const char *directory, uint32_t events);
