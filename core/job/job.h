/* A job on disk: its record, and who may change its state.
 *
 * Two locks on the record's file die with their holder. The owner's lock gives the right to change
 * the state. The other lock proves that a running job is alive. */
#pragma once

#include "core/job/record.h"

enum { EXIT_TIMED_OUT = 124, EXIT_LOST = 125, EXIT_CANCELLED = 130 };

#define JOB_IS_GONE "is gone: it, its state directory or its workspace was removed or moved"

typedef struct {
    Workspace *ws;
    JobId id;
    JobRecord record;
    JobState state; /* the true one: `lost` if the record says `running` and nothing is alive */
    Fd fd;          /* of the record, once this process writes to it */
} Job;

Job *job_load(Workspace *ws, JobId id, GError **error);

/* Loads a job by what users type: an id, `last`, or a label. */
Job *job_find(Workspace *ws, const char *name, GError **error);

/* Loads a job from an open record that has lost its path. Takes `fd`. Only the record can be used.
 */
Job *job_adopt(Workspace *ws, int fd);

/* Fails with ENOENT, and keeps what it had, if the job is gone or its id is now another job's. */
bool job_reload(Job *job, GError **error);
void job_free(Job *job);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Job, job_free)

bool job_has_ended(const Job *job);
bool job_is_unfinished(const Workspace *ws, JobId id);
int job_exit_status(const Job *job); /* of a job that has ended */
char *job_path(const Job *job, const char *name);
char *job_tag(const Job *job); /* names it on the whole machine, and is never another job's */

/* Reloads the job, and tells whether someone has asked for it to be cancelled. */
bool job_was_cancelled(Job *job);

/* Adds a line to the record, as any process may. The state changes only through the calls below. */
bool job_update(Job *job, const JobChange *change, GError **error);

/* Makes this process the owner, and reloads. A supervisor waits for that; others fail with EBUSY.
 */
bool job_own(Job *job, bool as_supervisor, GError **error);
pid_t job_supervisor(const Job *job); /* 0 if it has none */

/* These are for the owner. job_end() also tidies up after an end that was cut short. Neither tells
 * the runner. */
bool job_begin(Job *job, GError **error);
bool job_end(Job *job, JobState state, int exit_status, const char *why, GError **error);
