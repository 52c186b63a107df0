#include "recipes/ray/sender/follow.h"

#include "core/base/text.h"
#include "recipes/ray/sender/download.h"

#define STATUS_GAP_US 2000000
#define DEFAULT_PATIENCE_S 600
#define STOP_PATIENCE_S 10
#define STOP_NAP_MS 100
#define NOT_FOUND_STATUS 127 /* a shell's, for a missing program */
#define DOWNLOAD_TRIES 3

static bool is_wanted(const RayBatch *batch, const RayTask *task)
{
    return task->state != TASK_ENDED && store_is_active(batch->plan->ws, task->job);
}

static void take_event(RayBatch *batch, const TaskEvent *event)
{
    if (event->kind == TASK_EVENT_LAST)
        batch->complete = true;
    RayTask *task = array_item(batch->tasks, event->task);
    if (batch->complete || !task || event->kind == TASK_EVENT_UNKNOWN)
        return;
    if (task->state == TASK_WAITING)
        task->state = TASK_BEGUN;
    if (event->end) {
        g_free(event->end->ray_job);
        event->end->ray_job = g_strdup(batch->id);
    }
    session_notify(batch->session, task, event);
}

static GArray *parse_events(const Json *part)
{
    GArray *events = g_array_new(FALSE, FALSE, sizeof(TaskEvent));
    g_array_set_clear_func(events, (GDestroyNotify)task_event_clear);
    for (size_t i = 0; i < json_array_size(part); i++) {
        TaskEvent event = task_event_from_json(json_array_get(part, i));
        g_array_append_val(events, event);
    }
    return events;
}

/* No event is passed on until all the outputs are here, so a part that fails can be read again. */
static bool read_part(RayBatch *batch, const char *name, GError **error)
{
    g_autofree char *directory = ray_batch_directory(batch);
    ReportSource source = {.ray = batch->session->ray,
                           .secret = batch->session->secret,
                           .node = batch->node,
                           .directory = directory};
    g_autoptr(Json) part = download_part(&source, name, error);
    if (!part)
        return false;
    g_autoptr(GArray) events = parse_events(part);
    for (guint i = 0; i < events->len; i++) {
        const TaskEvent *event = &g_array_index(events, TaskEvent, i);
        const RayTask *task = array_item(batch->tasks, event->task);
        if (!event->end || !task || !is_wanted(batch, task))
            continue;
        if (!download_outputs(&source, event->end, batch->plan->ws, task->job, error))
            return false;
    }
    batch->parts_read++;
    batch->damaged_in_a_row = 0;
    batch->heard_at = g_get_monotonic_time();
    for (guint i = 0; i < events->len; i++)
        take_event(batch, &g_array_index(events, TaskEvent, i));
    return true;
}

/* One listing covers some neighbouring parts. Past the last of those, it takes another. */
static bool read_new_parts(RayBatch *batch, GError **error)
{
    g_autofree char *glob = report_part_glob(batch->id, batch->parts_read);
    g_autoptr(List) names = ray_node_files(batch->session->ray, batch->node, glob, error);
    if (!names)
        return false;
    while (!batch->complete) {
        g_autofree char *name = report_part_name(batch->id, batch->parts_read);
        if (!list_has(names, name))
            return g_pattern_match_simple(glob, name) || read_new_parts(batch, error);
        if (!read_part(batch, name, error))
            return false;
    }
    return true;
}

/* Ends all the tasks that have not ended. */
static void fail_tasks(const RayBatch *batch, int exit_status, const char *why)
{
    FOR_EACH (RayTask, task, batch->tasks)
        session_fail_task(batch->session, task, exit_status, why);
}

/* For a batch that will certainly do no more. Under --retries, a parent sends again the tasks that
 * had not begun. Any other task ends, and its own job decides whether to try again. */
static void fail_tasks_or_resend(const RayBatch *batch, int exit_status, const char *why)
{
    int64_t retries = ray_batch_is_own(batch) ? 0 : arg_int(batch->plan->args, "retries");
    FOR_EACH (RayTask, task, batch->tasks) {
        if (task->state == TASK_WAITING && task->losses < retries)
            task->losses++;
        else
            session_fail_task(batch->session, task, exit_status, why);
    }
}

/* Ray's message about a failed job ends with what the job printed, where the worker's error is. */
static char *explain_failure(const char *message)
{
    if (!message)
        return g_strdup("Ray gives no reason");
    const char *ours = strstr(message, "\nmerlinfs: ");
    g_autofree char *said = ours ? g_strndup(ours + 1, strcspn(ours + 1, "\n")) : g_strdup(message);
    return text_one_line(said, 600);
}

static char *explain_end(const RayJob *job)
{
    if (job->exit_code == NOT_FOUND_STATUS)
        return g_strdup(
            "its node cannot run merlinfs; install that there, on the PATH of `ray start`");
    if (job->status == RAY_JOB_FAILED)
        return explain_failure(job->message);
    if (job->status == RAY_JOB_STOPPED)
        return g_strdup("someone stopped it in Ray");
    return g_strdup("its results are no longer on its node");
}

/* For a Ray job that has ended before some of its tasks. */
static void take_early_end(const RayBatch *batch, const RayJob *job)
{
    /* Ray gives up on a job that has waited 15 minutes for a node. Its tasks are sent again. */
    if (batch->withdrawn || streq(job->error_type, "JOB_SUPERVISOR_ACTOR_START_TIMEOUT"))
        return;
    bool failed = streq(job->error_type, "RUNTIME_ENV_SETUP_FAILURE") || job->exit_code > 0;
    g_autofree char *cause = explain_end(job);
    g_autofree char *why =
        g_strdup_printf("the Ray job %s %s: %s", batch->id, failed ? "failed" : "was lost", cause);
    fail_tasks_or_resend(batch, failed ? 1 : EXIT_LOST, why);
}

static bool is_node_gone(const RayBatch *batch)
{
    g_autoptr(GPtrArray) nodes = ray_nodes(batch->session->ray, NULL);
    FOR_EACH (const RayNode, node, nodes)
        if (streq(node->id, batch->node))
            return false;
    return nodes != NULL;
}

/* A report that has gone with its node is no failure here: the job's end will say what happened. */
static bool read_report(RayBatch *batch, bool has_ended, GError **error)
{
    g_autoptr(GError) cause = NULL;
    if (!batch->node || read_new_parts(batch, &cause))
        return true;
    if (has_ended && step_check_stop(NULL) && is_node_gone(batch))
        return true;
    int code = cause->code == ENOENT ? EIO : cause->code; /* ENOENT would mean the job itself */
    return fail(error, code, "%s", cause->message);
}

/* While parts keep coming, the batch is evidently alive and Ray is spared the question. */
static bool is_status_due(const RayBatch *batch)
{
    if (!batch->node || batch->silent_since || batch->complete || batch->withdrawn)
        return true;
    return g_get_monotonic_time() - batch->heard_at > STATUS_GAP_US;
}

static bool have_all_ended(const GPtrArray *tasks)
{
    FOR_EACH (const RayTask, task, tasks)
        if (task->state != TASK_ENDED)
            return false;
    return true;
}

typedef enum { BATCH_GOES_ON, BATCH_IS_OVER, BATCH_UNREADABLE } BatchState;

/* The report is read after the status, so that no part is missed when the job ends. */
static BatchState look(RayBatch *batch, GError **error)
{
    g_autoptr(RayJob) job = NULL;
    if (is_status_due(batch)) {
        job = ray_job(batch->session->ray, batch->id, error);
        if (!job)
            return BATCH_UNREADABLE;
        batch->heard_at = g_get_monotonic_time();
        ray_batch_note_node(batch, job);
    }
    bool has_ended = job && ray_job_has_ended(job);
    if (!read_report(batch, has_ended, error))
        return BATCH_UNREADABLE;
    if (have_all_ended(batch->tasks))
        return BATCH_IS_OVER;
    if (!has_ended)
        return BATCH_GOES_ON;
    take_early_end(batch, job);
    return BATCH_IS_OVER;
}

static double patience_s(const Workspace *ws)
{
    g_autofree char *setting = workspace_getenv(ws, "MERLINFS_RAY_PATIENCE");
    double seconds = 0;
    return setting && text_parse_duration(setting, &seconds, NULL) ? seconds : DEFAULT_PATIENCE_S;
}

/* Gives whether to go on asking. The batch stays unsettled, so that a retry can pick it up. */
static bool bear_silence(RayBatch *batch, const GError *cause)
{
    int64_t now = g_get_monotonic_time();
    if (!batch->silent_since)
        batch->silent_since = now;
    if ((double)(now - batch->silent_since) / G_USEC_PER_SEC < patience_s(batch->plan->ws)) {
        g_autofree char *activity = g_strconcat(WAITING_PREFIX "for news: ", cause->message, NULL);
        ray_batch_show_activity(batch, activity);
        return true;
    }
    g_autofree char *why =
        g_strdup_printf("%s; the Ray job %s may still run, and a retry%s picks it up",
                        cause->message, batch->id, ray_batch_is_own(batch) ? "" : " of the parent");
    fail_tasks(batch, EXIT_LOST, why);
    return false;
}

static void end_silence(RayBatch *batch)
{
    if (batch->silent_since)
        ray_batch_show_activity(batch, batch->node ? "on Ray" : WAITING_PREFIX "for a Ray node");
    batch->silent_since = 0;
}

static void settle(const RayBatch *batch)
{
    ray_batch_record_settled(batch);
    ray_batch_discard_report(batch);
}

/* Gives whether to try again. An old Ray reports a failure to read a file as part of that file, so
 * damage may pass. */
static bool bear_damage(RayBatch *batch, const GError *cause)
{
    batch->damaged_in_a_row++;
    if (batch->damaged_in_a_row < DOWNLOAD_TRIES)
        return true;
    g_autofree char *why = g_strconcat(cause->message, "; retry it", NULL);
    fail_tasks(batch, 1, why);
    ray_job_stop(batch->session->ray, batch->id, &batch->withdrawn, NULL);
    settle(batch);
    return false;
}

/* Gives whether to go on following a batch that could not be read. */
static bool bear_failure(RayBatch *batch, const GError *cause)
{
    if (!step_check_stop(NULL))
        return true; /* the look was only interrupted, and the batch may have to be stopped */
    if (cause->code == EBADMSG)
        return bear_damage(batch, cause);
    if (cause->code != ENOENT)
        return bear_silence(batch, cause);
    g_autofree char *why = g_strdup_printf(
        "the Ray cluster does not know the job %s, as after a restart of its head; retry it",
        batch->id);
    fail_tasks_or_resend(batch, EXIT_LOST, why);
    return false;
}

/* Ray can only stop all of a batch, so that is how one task is cancelled. Gives whether there is
 * still something to wait for. */
static bool withdraw_if_cancelled(RayBatch *batch)
{
    bool any_is_wanted = false, one_is_in_the_way = false;
    FOR_EACH (const RayTask, task, batch->tasks) {
        if (is_wanted(batch, task))
            any_is_wanted = true;
        else if (task->state == TASK_BEGUN)
            one_is_in_the_way = true;
    }
    if (!batch->withdrawn && (one_is_in_the_way || !any_is_wanted)) {
        bool was_running = false;
        batch->withdrawn = ray_job_stop(batch->session->ray, batch->id, &was_running, NULL);
    }
    return any_is_wanted || !batch->withdrawn;
}

bool ray_batch_follow(RayBatch *batch)
{
    g_autoptr(GError) cause = NULL;
    BatchState state = look(batch, &cause);
    if (state == BATCH_UNREADABLE)
        return bear_failure(batch, cause);
    end_silence(batch);
    if (state == BATCH_GOES_ON && withdraw_if_cancelled(batch))
        return true;
    settle(batch);
    return false;
}

static void wait_until_stopped(RayBatch *batch, int64_t deadline)
{
    while (g_get_monotonic_time() < deadline) {
        g_autoptr(RayJob) job = ray_job(batch->session->ray, batch->id, NULL);
        if (!job)
            return;
        ray_batch_note_node(batch, job);
        if (job->status != RAY_JOB_RUNNING || !step_poll(NULL, 0, STOP_NAP_MS, NULL))
            return;
    }
}

/* A batch that Ray does not know needs no stopping. */
static bool stop(RayBatch *batch, GError **error)
{
    g_autoptr(GError) cause = NULL;
    batch->session->ray->patience_s = STOP_PATIENCE_S;
    if (!ray_job_stop(batch->session->ray, batch->id, &batch->withdrawn, &cause))
        return cause->code == ENOENT || fail_with(error, &cause);
    ray_batch_record_settled(batch);
    return true;
}

/* After one failure the cluster is asked no more, so that a cancel does not wait for each batch. */
static bool stop_all(GPtrArray *batches)
{
    g_autoptr(GError) failure = NULL;
    FOR_EACH (RayBatch, batch, batches)
        if (failure || !stop(batch, &failure))
            step_log(batch->session->step, "merlinfs: the Ray job %s may still run: %s", batch->id,
                     failure->message);
    return !failure;
}

void ray_batches_stop(GPtrArray *batches)
{
    bool ray_answers = stop_all(batches);
    int64_t deadline = g_get_monotonic_time() + (int64_t)STOP_PATIENCE_S * G_USEC_PER_SEC;
    FOR_EACH (RayBatch, batch, batches) {
        if (batch->withdrawn)
            wait_until_stopped(batch, deadline);
        if (ray_answers)
            ray_batch_discard_report(batch);
    }
}
