/* Turning a command into a job. */
#pragma once

#include "core/job/job.h"
#include "core/op/args.h"

/* Checks what can be known without running, and stores the job. It then exists whatever
 * happens; the caller tells the runner with link_look(). `extra` (or NULL) goes into the record.
 * It is flushed to the disk, unless the caller is a command that will wait for it.
 * After a failure, which is 0, no job will run. */
JobId submit_job(const Args *typed, Json *extra, GError **error);

/* For the child of a job, which has checked it and whose environment and limits it gets. */
JobId submit_child(const Job *parent, const Args *args, guint descendants, Json *extra,
                   GError **error);

/* The command of a stored job. */
Args *job_args(const Job *job, GError **error);

/* Its variables, each ended by a NUL, and one more NUL. NULL once the job has ended. */
GString *submit_read_environment(const Workspace *ws, JobId id);

/* Makes `last` and its label name the job, unless they name a later one. Needs the store's lock. */
bool submit_point_to(const Workspace *ws, JobId id, const Json *record, GError **error);

/* Removes what is left of a job that has no record, as when its submitter died or it was deleted by
 * hand. Does nothing while the store is busy. */
void submit_discard(const Workspace *ws, JobId id);
