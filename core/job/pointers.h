/* A pointer names the newest job of something: `group` is "last" (by place), "labels" and so on.
 * It remembers the earlier jobs, so that it falls back when the newest is removed. */
#pragma once

#include "core/job/record.h"

bool pointer_set(const Workspace *ws, const char *group, const char *name, JobId id,
                 GError **error);

/* For a caller that holds the store's lock. */
bool pointer_set_locked(const Workspace *ws, const char *group, const char *name, JobId id,
                        GError **error);

/* Makes `last`, the `last` of its place and its label name the job, unless they name a later one or
 * it is a child. The caller holds the store's lock. */
bool pointers_add_job_locked(const Workspace *ws, JobId id, const JobRecord *record,
                             GError **error);

JobId pointer_follow(const Workspace *ws, const char *group, const char *name); /* 0 if none */

/* Likewise, among the jobs that `accept` takes. */
JobId pointer_find(const Workspace *ws, const char *group, const char *name,
                   bool (*accept)(const Workspace *ws, JobId id));

void pointer_remove(const Workspace *ws, const char *group, const char *name);
List *pointers_list(const Workspace *ws, const char *group);

/* Forgets the jobs below `next_id` that no longer exist. */
bool pointers_compact(const Workspace *ws, JobId next_id, GError **error);
