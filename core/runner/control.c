#include "core/runner/control.h"

#include "core/job/pointers.h"
#include "core/plan/link.h"
#include "core/runner/submit.h"

#include <signal.h>

/* The id in the lock means another process here if the job runs in another pid namespace. */
static void signal_supervisor(const Job *job)
{
    pid_t pid = job_supervisor(job);
    if (!pid)
        return;
    g_autofree char *path = g_strdup_printf("/proc/%d/comm", pid);
    g_autofree char *name = file_read_value(path);
    if (streq(name, SUPERVISOR_NAME))
        kill(pid, SIGTERM);
}

/* The request is stored first. A supervisor reads the record after it has taken its lock, so either
 * it sees the request or we see its lock. */
static bool request_cancel(Job *job, GError **error)
{
    if (!job_update(job, &(JobChange){.cancel = true}, error))
        return false;
    bool ok = true;
    if (!job_own(job, false, NULL))
        signal_supervisor(job);
    else if (job->state == JOB_QUEUED)
        ok = job_end(job, JOB_CANCELLED, EXIT_CANCELLED, NULL, error);
    fd_close(&job->fd); /* which gives up the ownership */
    link_look(job->ws, job->id);
    return ok;
}

bool job_answers_for(const Job *parent, const Job *child)
{
    if (!child->record.parent)
        return false;
    if (child->record.parent == parent->id)
        return true;
    g_autoptr(Job) submitter = job_load(parent->ws, child->record.parent, NULL);
    return !submitter || job_has_ended(submitter);
}

/* This is for a parent that is lost. One that is alive cancels its children itself. */
static bool cancel_children(const Job *parent, GError **error)
{
    for (size_t i = parent->record.children.count; i--;) {
        g_autoptr(Job) child = job_load(parent->ws, parent->record.children.ids[i], NULL);
        if (!child || job_has_ended(child) || !job_answers_for(parent, child))
            continue;
        if (!request_cancel(child, error))
            return false;
    }
    return true;
}

bool job_cancel(Job *job, GError **error)
{
    if (job->state == JOB_LOST)
        return cancel_children(job, error);
    if (job_has_ended(job))
        return true;
    if (!request_cancel(job, error))
        return false;
    /* A job that had not started should read as cancelled as soon as we return. */
    if (job->state == JOB_QUEUED)
        link_wait_briefly(job->ws, job->id, END_PATIENCE_MS);
    return true;
}

void job_release(Workspace *ws, JobId id)
{
    g_autoptr(Job) child = job_load(ws, id, NULL);
    if (child && job_update(child, &(JobChange){.release = true}, NULL))
        link_look(ws, id);
}

void job_withdraw(Workspace *ws, JobId id, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(Job) job = job_load(ws, id, &cause);
    if (job && !job_has_ended(job) && request_cancel(job, &cause))
        g_prefix_error(error, "job " JOB_ID " is cancelled: ", id);
    else
        g_prefix_error(error, "job " JOB_ID " was submitted, but: ", id);
}

JobId job_latest_try(const Workspace *ws, JobId id)
{
    g_autofree char *name = g_strdup_printf(JOB_ID, id);
    JobId again = pointer_follow(ws, "retries", name);
    return again > id ? job_latest_try(ws, again) : id;
}

void job_note_retry(const Workspace *ws, JobId earlier, JobId again)
{
    g_autofree char *name = g_strdup_printf(JOB_ID, earlier);
    pointer_set(ws, "retries", name, again, NULL);
}

/* Replaces each dependency by its latest try, and drops those that have been removed. */
static bool renew_dependencies(const Job *job, Args *args, GError **error)
{
    g_autoptr(List) after = arg_split(args, "after");
    arg_set(args, "after", NULL);
    FOR_EACH (const char, name, after) {
        JobId latest = job_latest_try(job->ws, job_id_parse(name));
        g_autoptr(Job) dependency = job_load(job->ws, latest, NULL);
        if (!dependency)
            continue;
        if (job_has_ended(dependency) && dependency->state != JOB_DONE)
            return fail(error, EINVAL,
                        "job " JOB_ID " comes after job " JOB_ID ", which is %s; retry that first",
                        job->id, latest, job_state_names[dependency->state]);
        g_autofree char *id = g_strdup_printf(JOB_ID, latest);
        arg_add(args, "after", id);
    }
    return true;
}

JobId job_retry(const Job *job, GError **error)
{
    if (!job_has_ended(job))
        return fail(error, EBUSY, "job " JOB_ID " is still %s; wait for it, or cancel it first",
                    job->id, job_state_names[job->state]);
    g_autoptr(Args) args = job_args(job, error);
    if (!args || !renew_dependencies(job, args, error))
        return 0;
    JobId id = submit_job(args, job, error);
    if (id) {
        job_note_retry(job->ws, job->id, id);
        link_look(job->ws, id);
    }
    return id;
}
