/* The state directory. docs/architecture.md gives its layout.
 *
 * The job directories are the only truth. The journal and `active/`, the list of unfinished jobs,
 * are rebuilt from them when they are missing or the machine has restarted. */
#pragma once

#include "core/op/workspace.h"

#define STORE_FORMAT 1

typedef int64_t JobId;
#define JOB_ID "%" G_GINT64_FORMAT

/* Checks the format, makes the store private and recovers from a restart. With `create`, makes the
 * store and checks that this user may add to it; without, a missing store reads as an empty one. */
bool store_open(Workspace *ws, bool create, GError **error);

/* The store's lock is held while ids are given out and while the journal or a pointer is written.
 * Each gives the locked file, or -1. */
int store_lock(const Workspace *ws, GError **error);
int store_try_lock(const Workspace *ws);

char *store_job_path(const Workspace *ws, JobId id, const char *name); /* `name` may be NULL */
char *store_active_path(const Workspace *ws, JobId id);
bool store_is_active(const Workspace *ws, JobId id);
List *store_list_active(const Workspace *ws);
int64_t store_count_active(const Workspace *ws);
bool store_has_active(const Workspace *ws);

/* Flushes the store to the disk, and notes that jobs before `settled` need no recovery. */
bool store_sync(const Workspace *ws, JobId settled, GError **error);

/* One-value settings of the workspace; NULL for the default. */
char *store_get_setting(const Workspace *ws, const char *name);
bool store_set_setting(Workspace *ws, const char *name, const char *value, GError **error);

JobId job_id_parse(const char *text); /* 0 unless it is exactly an id */
