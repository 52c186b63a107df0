/* Turning a command into a job, and back. */
#pragma once

#include "core/plan/plan.h"

/* Checks what can be known without running, and stores the job. It then exists whatever happens;
 * the caller tells the runner with link_look(). `retried` is the last try, or NULL. The job is
 * flushed to the disk, unless the caller is a command that will wait for it. After a failure, which
 * is 0, no job will run. */
JobId submit_job(const Args *typed, const Job *retried, GError **error);

/* Stores the child of a job, which has checked it and whose environment and limits it gets. */
JobId submit_child(const Job *parent, const Child *child, JobId retry_of, GError **error);

/* The command of a stored job. */
Args *job_args(const Job *job, GError **error);

/* Its submitter's variables. NULL once the job has ended, or if a power cut has torn them. */
GStrv job_read_environment(const Job *job);

/* Removes what is left of a job that has no record, as when its submitter died or it was deleted by
 * hand. Does nothing while the store is busy. */
void submit_discard(const Workspace *ws, JobId id);
