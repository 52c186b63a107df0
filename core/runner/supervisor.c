/* A supervisor first waits for the owner's lock on its job's record, so a job may be given a second
 * one at any time. It then does what the record calls for:
 *
 *   running   the last owner died: tidy up after it, and end the job as lost
 *   ended     finish an end that was cut short
 *   queued    if that was asked for, cancel it or give it up. Otherwise check its dependencies,
 *             enter its submitter's environment and limits, make its plan and execute that, again
 *             and again under --retries; and end it
 *
 * Only the owner changes the state. The job stays `queued` while all that it has done is safe to
 * repeat, so a supervisor that dies then, or a restart of the machine, loses nothing. A SIGTERM
 * cancels the job only if the record says so; any other is taken for the machine going down. */
#include "core/runner/supervisor.h"

#include "core/job/limits.h"
#include "core/plan/directories.h"
#include "core/plan/link.h"
#include "core/runner/execute.h"
#include "core/runner/submit.h"
#include "core/runner/tidy.h"
#include "core/store/hash_memory.h"

#include <sys/prctl.h>

#define FULL_DISK_RETRY_US 200000

/* On a full disk, keeps the true outcome until there is room to record it. */
static void end(Job *job, JobState state, int exit_status, const char *why)
{
    tidy_call_off();
    directories_keep_only(NULL);
    self_clear_stop();
    for (;;) {
        g_autoptr(GError) error = NULL;
        if (job_end(job, state, exit_status, why, &error))
            return;
        bool disk_is_full = error->code == ENOSPC || error->code == EDQUOT;
        if (!disk_is_full || self_stop_reason())
            return;
        g_usleep(FULL_DISK_RETRY_US);
    }
}

static bool check_dependencies(const Job *job, GError **error)
{
    for (size_t i = 0; i < job->record.after.count; i++) {
        JobId id = job->record.after.ids[i];
        g_autoptr(Job) other = job_load(job->ws, id, NULL);
        if (!other || (job_has_ended(other) && other->state != JOB_DONE))
            return fail(error, ECANCELED,
                        "not started: it comes after job " JOB_ID
                        ", which is %s; retry that, then this",
                        id, other ? job_state_names[other->state] : "removed");
    }
    return true;
}

static bool enter_environment(Job *job, GError **error)
{
    GStrv variables = job_read_environment(job);
    if (!variables)
        return fail(error, EIO, "the job's environment did not reach the disk; retry it");
    workspace_set_environ(job->ws, variables);
    environ = workspace_environ(job->ws); /* for libraries, which read proxies and the like */
    return chdir(job->ws->root) == 0 || fail_errno(error, "cannot enter %s", job->ws->root);
}

/* The limits are out of reach only if the job's launcher has gone, as after a restart of the
 * machine. That is only a warning, or every restart would fail the whole queue. */
static bool enter_limits(Job *job, GError **error)
{
    g_autofree char *missed = limits_apply(job->record.limits);
    if (!missed)
        return true;
    g_autofree char *warning = g_strdup_printf(
        "it could not be given its submitter's %s; retry it if that matters", missed);
    step_log(NULL, "merlinfs: %s", warning);
    return job_update(job, &(JobChange){.warning = warning}, error);
}

static bool log_dry_run(const Plan *plan, GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    return plan_print(plan, text, error) && self_begin(error) &&
           self_log(text->str, text->len, error);
}

typedef struct {
    StopReason stopped;
    bool is_repeatable;
    bool begins_again;
} Attempt;

static bool try_once(Job *job, const Args *args, Attempt *attempt, GError **error)
{
    attempt->is_repeatable = false;
    attempt->begins_again = false;
    g_autoptr(Plan) plan = plan_make(args, job, error);
    if (!plan)
        return false;
    /* A question heeds --dry-run by itself, so its one step is executed even then. */
    if (plan->mode == PLAN_DRY_RUN && args->op->plan)
        return log_dry_run(plan, error);
    plan->job = job;
    FOR_EACH (const char, note, plan->notes)
        step_log(NULL, "# %s", note);
    /* A parent has passed its timeout and its retries on to its children. */
    if (plan->children->len)
        return execute_children(plan, &attempt->stopped, error);
    attempt->is_repeatable = plan->mode != PLAN_DRY_RUN;
    self_set_timeout(arg_seconds(args, "timeout"));
    if (!execute_steps(plan, &attempt->stopped, error))
        return false;
    attempt->begins_again = plan->begins_again;
    return true;
}

static bool prepare_attempt(Job *job, int number, GError **error)
{
    g_autofree char *artifacts = job_path(job, "artifacts");
    return self_hold(NULL, error) && file_remove_tree(artifacts, error) &&
           job_update(job, &(JobChange){.attempt = number}, error);
}

static bool try_to_end(Job *job, const Args *args, int number, Attempt *attempt, GError **error)
{
    while (try_once(job, args, attempt, error)) {
        if (!attempt->begins_again)
            return true;
        if (!prepare_attempt(job, number, error))
            return false;
    }
    return false;
}

static bool try_with_retries(Job *job, const Args *args, Attempt *attempt, GError **error)
{
    for (int number = 1;; number++) {
        g_autoptr(GError) cause = NULL;
        if (try_to_end(job, args, number, attempt, &cause))
            return true;
        if (attempt->stopped == STOP_TIMEOUT) {
            g_clear_error(&cause);
            fail_status(&cause, EXIT_TIMED_OUT, "timed out after %s, in stage '%s'",
                        arg_text(args, "timeout"), job->record.stage);
        }
        bool may_retry = attempt->is_repeatable && attempt->stopped != STOP_SIGNAL &&
                         number <= arg_int(args, "retries");
        if (!may_retry || job_was_cancelled(job))
            return fail_with(error, &cause);
        step_log(NULL, "merlinfs: %s\nmerlinfs: trying again (%d of %s)", cause->message, number,
                 arg_text(args, "retries"));
        if (!prepare_attempt(job, number + 1, error))
            return false;
    }
}

static bool execute_job(Job *job, Attempt *attempt, GError **error)
{
    umask(job->record.umask);
    if (!self_open_log(error) || !check_dependencies(job, error) ||
        !enter_environment(job, error) || !enter_limits(job, error))
        return false;
    g_autoptr(Args) args = job_args(job, error);
    if (!args)
        return false;
    if (!arg_flag(args, "no-cache") && !arg_flag(args, "dry-run"))
        hash_memory_open(job->ws);
    return try_with_retries(job, args, attempt, error);
}

static void execute_and_end(Job *job)
{
    g_autoptr(GError) error = NULL;
    Attempt last = {.stopped = STOP_NONE};
    if (execute_job(job, &last, &error)) {
        end(job, JOB_DONE, 0, NULL);
    } else if (job_was_cancelled(job)) {
        end(job, JOB_CANCELLED, EXIT_CANCELLED, NULL);
    } else if (g_error_matches(error, FAILURE, STEP_LOST) && self_begin(NULL)) {
        end(job, JOB_LOST, EXIT_LOST, error->message);
    } else if (last.stopped != STOP_SIGNAL && self_stop_reason() != STOP_SIGNAL) {
        end(job, JOB_FAILED, error_to_exit_status(error), error->message);
    } else if (job->state == JOB_RUNNING) { /* a job that is still queued waits for the next boot */
        job_end(job, JOB_LOST, EXIT_LOST,
                "its supervisor was told to stop, as at a shutdown; retry it", NULL);
    }
}

static void serve(Job *job, bool give_up)
{
    g_autofree char *last_words = g_strdup(job->record.last_words);
    if (job->state == JOB_LOST) {
        tidy_after_death(job);
        end(job, JOB_LOST, EXIT_LOST, last_words);
    } else if (job_has_ended(job)) {
        end(job, job->state, 0, NULL);
    } else if (job->record.cancel) {
        end(job, JOB_CANCELLED, EXIT_CANCELLED, NULL);
    } else if (give_up) {
        const char *unexplained = "its supervisor died several times before the job could start";
        end(job, JOB_FAILED, 1, last_words ? last_words : unexplained);
    } else {
        execute_and_end(job);
    }
}

static Job *supervised;

/* A supervisor that must exit at once leaves the reason for its successor to report. */
static void note_last_words(const char *message)
{
    job_update(supervised, &(JobChange){.last_words = message}, NULL);
}

void supervise(Workspace *ws, JobId id, bool give_up, int link)
{
    setsid();
    prctl(PR_SET_NAME, SUPERVISOR_NAME);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    self_catch_signals();
    supervised = job_load(ws, id, NULL);
    if (!supervised)
        return;
    self_attach(supervised, link);
    if (!job_own(supervised, true, NULL) || !store_is_active(ws, id))
        return;
    fd_on_exhaustion(note_last_words);
    tidy_on_removal(supervised);
    serve(supervised, give_up);
    self_leave();
}
