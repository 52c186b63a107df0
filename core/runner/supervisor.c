#include "core/runner/supervisor.h"

#include "core/base/text.h"
#include "core/job/limits.h"
#include "core/plan/directories.h"
#include "core/plan/link.h"
#include "core/runner/burial.h"
#include "core/runner/execute.h"
#include "core/runner/submit.h"
#include "core/store/hash_memory.h"

#include <sys/prctl.h>

#define FULL_DISK_RETRY_US 200000

/* On a full disk, keeps the true outcome until there is room to record it. */
static void end(Job *job, JobState state, int exit_status, const char *why)
{
    g_autoptr(GError) error = NULL;
    burial_call_off();
    directories_keep_only(NULL);
    self_clear_stop();
    while (!job_end(job, state, exit_status, why, &error) &&
           (error->code == ENOSPC || error->code == EDQUOT) && !self_stop_reason()) {
        g_clear_error(&error);
        g_usleep(FULL_DISK_RETRY_US);
    }
}

static bool is_cancelled(Job *job)
{
    return job_reload(job, NULL) && json_object_get(job->record, "cancel");
}

static bool check_dependencies(const Job *job, GError **error)
{
    const Json *after = json_object_get(job->record, "after");
    for (size_t i = 0; i < json_array_size(after); i++) {
        JobId id = json_integer_value(json_array_get(after, i));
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
    g_autoptr(GString) block = submit_read_environment(job->ws, job->id);
    if (!block || !block->len || block->str[block->len - 1] ||
        (block->len > 1 && block->str[block->len - 2]))
        return fail(error, EIO, "the job's environment did not reach the disk; retry it");
    g_autoptr(List) variables = list_new();
    for (const char *variable = block->str; *variable; variable += strlen(variable) + 1)
        list_add(variables, variable);
    workspace_set_environ(job->ws, g_strdupv((GStrv)list_words(variables)));
    environ = workspace_environ(job->ws); /* for libraries, which read proxies and the like */
    return chdir(job->ws->root) == 0 || fail_errno(error, "cannot enter %s", job->ws->root);
}

/* They are out of reach only if the launcher has gone. Failing would lose the queue at a restart.
 */
static bool enter_limits(Job *job, GError **error)
{
    g_autofree char *missed = limits_apply(json_object_get(job->record, "limits"));
    if (!missed)
        return true;
    g_autofree char *warning = g_strdup_printf(
        "it could not be given its submitter's %s; retry it if that matters", missed);
    step_log(NULL, "merlinfs: %s", warning);
    return job_note(job, json_pack("{ss}", "warning", warning), error);
}

static bool log_dry_run(const Plan *plan, GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    return plan_print(plan, text, error) && self_begin(error) &&
           self_log(text->str, text->len, error);
}

/* A parent passes its timeout and retries on to its children. */
static bool try_once(Job *job, const Args *args, StopReason *stopped, bool *repeatable,
                     GError **error)
{
    g_autoptr(Plan) plan = plan_make(args, job, error);
    *repeatable = plan && plan->mode != PLAN_DRY_RUN && !plan->children->len;
    if (!plan || (plan->mode == PLAN_DRY_RUN && args->op->plan))
        return plan && log_dry_run(plan, error);
    plan->job = job;
    FOR_EACH (const char, note, plan->notes)
        step_log(NULL, "# %s", note);
    if (plan->children->len)
        return execute_children(plan, stopped, error);
    self_set_timeout(arg_seconds(args, "timeout"));
    return execute_steps(plan, stopped, error);
}

static bool forget_attempt(Job *job, int64_t next, GError **error)
{
    g_autofree char *artifacts = job_path(job, "artifacts");
    g_autoptr(Json) nothing = json_object();
    return self_hold(nothing, error) && file_remove_tree(artifacts, error) &&
           job_note(job,
                    json_pack("{sI s{} s{} s[]}", "attempt", (json_int_t)next, "outputs", "facts",
                              "cache_steps"),
                    error);
}

static bool run(Job *job, StopReason *stopped, GError **error)
{
    if (!check_dependencies(job, error) || !enter_environment(job, error) ||
        !enter_limits(job, error))
        return false;
    g_autoptr(Args) args = job_args(job, error);
    if (args && !arg_flag(args, "no-cache") && !arg_flag(args, "dry-run"))
        hash_memory_open(job->ws);
    for (int64_t attempt = 1; args; attempt++) {
        g_autoptr(GError) cause = NULL;
        bool repeatable = false;
        if (try_once(job, args, stopped, &repeatable, &cause))
            return true;
        if (*stopped == STOP_TIMEOUT) {
            g_clear_error(&cause);
            fail_status(&cause, EXIT_TIMED_OUT, "timed out after %s, in stage '%s'",
                        arg_text(args, "timeout"), job_text(job, "stage"));
        }
        if (!repeatable || *stopped == STOP_SIGNAL || attempt > arg_int(args, "retries") ||
            is_cancelled(job))
            return fail_with(error, &cause);
        step_log(NULL, "merlinfs: %s\nmerlinfs: trying again (%d of %s)", cause->message,
                 (int)attempt, arg_text(args, "retries"));
        if (!forget_attempt(job, attempt + 1, error))
            return false;
    }
    return false;
}

static void run_to_end(Job *job)
{
    g_autoptr(GError) error = NULL;
    StopReason stopped = STOP_NONE;
    umask((mode_t)json_get_int(job->record, "umask"));
    if (self_open_log(&error) && run(job, &stopped, &error)) {
        end(job, JOB_DONE, 0, NULL);
    } else if (is_cancelled(job)) {
        end(job, JOB_CANCELLED, EXIT_CANCELLED, NULL);
    } else if (g_error_matches(error, FAILURE, STEP_LOST) && self_begin(NULL)) {
        end(job, JOB_LOST, EXIT_LOST, error->message);
    } else if (stopped != STOP_SIGNAL && self_stop_reason() != STOP_SIGNAL) {
        end(job, JOB_FAILED, error_to_exit_status(error), error->message);
    } else if (job->state == JOB_RUNNING) { /* a queued one waits for the next boot */
        job_end(job, JOB_LOST, EXIT_LOST,
                "its supervisor was told to stop, as at a shutdown; retry it", NULL);
    }
}

static Job *supervised;

/* For its successor to report. */
static void note_last_words(const char *message)
{
    job_note(supervised, json_pack("{ss}", "last_words", message), NULL);
}

static void serve(Job *job, bool give_up)
{
    g_autofree char *last_words = g_strdup(job_text(job, "last_words"));
    if (job->state == JOB_LOST) {
        burial_perform(job);
        end(job, JOB_LOST, EXIT_LOST, last_words);
    } else if (job_has_ended(job)) {
        end(job, job->state, 0, NULL);
    } else if (json_object_get(job->record, "cancel")) {
        end(job, JOB_CANCELLED, EXIT_CANCELLED, NULL);
    } else if (give_up) {
        end(job, JOB_FAILED, 1,
            last_words ? last_words
                       : "its supervisor died several times before the job could start");
    } else {
        run_to_end(job);
    }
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
    burial_arrange(supervised);
    serve(supervised, give_up);
    self_leave();
}
