/* What users do to jobs. Each acts at once, and tells the runner. */
#pragma once

#include "core/job/job.h"

/* Not for a child that it only shares: one submitted by itself, or by another parent that lives. */
bool job_answers_for(const Job *parent, const Job *child);

/* Also cancels the children that it answers for. A job that has ended stays as it is. */
bool job_cancel(Job *job, GError **error);

/* For a submission that fails after its job was stored. Cancels the job, and adds to `*error`
 * whether that has worked. */
void job_withdraw(Workspace *ws, JobId id, GError **error);

/* Lets a child start that waits for its release. */
void job_release(Workspace *ws, JobId id);

/* Submits the same command again, with the caller's environment. Gives the new id, or 0. */
JobId job_retry(const Job *job, GError **error);

/* Removes a job that has ended, and its children. */
bool job_remove(Job *job, bool with_results, GError **error);

/* Keeps job `id` from being removed while `user` is unfinished. Needs the store's lock. */
bool job_note_user_locked(const Workspace *ws, JobId id, JobId user, GError **error);

/* The ids, as a set, that are used by unfinished jobs which may have left no such note. */
GHashTable *jobs_used_by_old(Workspace *ws);

/* Removes that one job, unless an unfinished one will still look at it. */
bool job_remove_unless(Job *job, GHashTable *used_by_old, bool with_results, GError **error);

/* So that those who came after `earlier`, or have its children, are led to `again`. */
void job_note_retry(const Workspace *ws, JobId earlier, JobId again);
