/* What users do to jobs. Each acts at once, and tells the runner. */
#pragma once

#include "core/job/job.h"

/* Not for a child that it only shares: one submitted by itself, or by another parent that lives. */
bool job_answers_for(const Job *parent, const Job *child);

/* Also cancels the children that it answers for. A job that has ended stays as it is. */
bool job_cancel(Job *job, GError **error);

/* Submits the same command again, with the caller's environment. Gives the new id, or 0. */
JobId job_retry(const Job *job, GError **error);

/* Removes a job that has ended, and its children. */
bool job_remove(Job *job, bool with_results, GError **error);

/* The ids of the jobs that unfinished jobs will still look at, as a set. */
GHashTable *jobs_in_use(Workspace *ws);

/* Removes that one job, unless it is among `in_use`, from jobs_in_use(). */
bool job_remove_unless(Job *job, GHashTable *in_use, bool with_results, GError **error);

/* So that those who came after `earlier`, or have its children, are led to `again`. */
void job_note_retry(const Workspace *ws, JobId earlier, JobId again);
