/* Turning a command into a job. */
#pragma once

#include "core/job/job.h"
#include "core/op/args.h"

#define QUEUE_LIMIT 20000 /* unfinished jobs */

/* Checks what can be known without running, and stores the job. It then exists whatever happens;
 * the caller tells the runner with link_look(). `extra` (or NULL) goes into the record. 0 fails. */
JobId submit_job(const Args *typed, Json *extra, GError **error);

/* For the child of a job, which has checked it and whose environment it gets. */
JobId submit_child(const Args *args, Json *extra, GError **error);

/* The command of a stored job. */
Args *job_args(const Job *job, GError **error);

/* Its variables, each ended by a NUL, and one more NUL. NULL once the job has ended. */
GString *submit_read_environment(const Workspace *ws, JobId id);

/* Makes sure that no id up to `highest` is given out again. */
bool submit_skip_past(const Workspace *ws, JobId highest, GError **error);

/* The id that the next job will get. */
JobId submit_next_id(const Workspace *ws);

/* Removes what a submitter left when it died before the job existed. */
void submit_discard(const Workspace *ws, JobId id);
