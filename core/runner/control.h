/* Cancelling, releasing and retrying jobs. Each acts at once, and tells the runner. */
#pragma once

#include "core/job/job.h"

/* How long a command waits for a supervisor to finish ending a job. */
#define END_PATIENCE_MS 100

/* A parent answers for each of its children but those that it only shares: one that was submitted
 * by itself, or by another parent that is unfinished. */
bool job_answers_for(const Job *parent, const Job *child);

/* Cancels the job and the children that it answers for. A job that has ended stays as it is. */
bool job_cancel(Job *job, GError **error);

/* Cancels a job whose submission has failed after it was stored, and adds to `*error` whether that
 * has worked. */
void job_withdraw(Workspace *ws, JobId id, GError **error);

/* Lets a child start that waits for its release. */
void job_release(Workspace *ws, JobId id);

/* Submits the same command again, with the caller's environment. Gives the new id, or 0. */
JobId job_retry(const Job *job, GError **error);

/* Notes that `again` is the next try of `earlier`, for those that came after that or have its
 * children. job_latest_try() follows such notes, and gives `id` if there is none. */
void job_note_retry(const Workspace *ws, JobId earlier, JobId again);
JobId job_latest_try(const Workspace *ws, JobId id);
