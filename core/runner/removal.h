/* Removing jobs that have ended. One that an unfinished job will still look at is kept: such a user
 * comes after it, or has it as a child. */
#pragma once

#include "core/job/job.h"

/* Removes the job and its children. */
bool job_remove(Job *job, bool with_results, GError **error);

/* For a parent that has no more use for a child. One that something else needs stays. */
void job_discard_child(Job *child);

/* For removing many jobs. */
typedef struct {
    bool with_results;
    bool by_parent;
    GHashTable *used_without_note; /* ids, as a set */
} Removal;

Removal removal_begin(Workspace *ws, bool with_results);
void removal_clear(Removal *removal);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Removal, removal_clear)

/* Removes that one job. Fails with EBUSY if it must be kept. */
bool removal_remove(const Removal *removal, Job *job, GError **error);

/* Keeps job `id` from being removed while `user` is unfinished. Needs the store's lock. */
bool job_note_user_locked(const Workspace *ws, JobId id, JobId user, GError **error);
