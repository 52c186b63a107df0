#include "recipes/ray/node/local_job.h"

#include "core/job/status.h"
#include "core/plan/link.h"
#include "core/runner/control.h"
#include "core/runner/submit.h"

#include <signal.h>

#define NAP_MS 100
#define CANCEL_PATIENCE_MS 2500 /* Ray kills us after 3 s */
#define LOG_CHUNK 65536

/* A job, and how much of it has been reported. */
typedef struct {
    const NodeTask *task;
    Job *job;
    LocalJobPurpose purpose;
    bool begun;
    off_t logged;
    char *activity;
    int64_t reported_at;
} Progress;

static volatile sig_atomic_t got_sigterm;

static void on_sigterm(int signal)
{
    got_sigterm = true;
}

void local_job_catch_sigterm(void)
{
    sigaction(SIGTERM, &(struct sigaction){.sa_handler = on_sigterm}, NULL);
}

bool local_job_got_sigterm(void)
{
    return got_sigterm;
}

static void report_text(const NodeTask *task, TaskEventKind kind, const char *text)
{
    report_add(task->report, &(TaskEvent){.kind = kind, .task = task->position, .text = text});
}

static size_t length_of_whole_lines(const char *bytes, size_t size)
{
    while (size && bytes[size - 1] != '\n' && bytes[size - 1] != '\r')
        size--;
    return size;
}

/* `bytes` has room for one more. */
static void report_log_chunk(const NodeTask *task, char *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if (!bytes[i])
            bytes[i] = ' ';
    bytes[size] = '\0';
    g_autofree char *text = scratch_workspace_translate(task->scratch, task->order, bytes);
    report_text(task, TASK_EVENT_LOG, text);
}

/* The log goes in whole lines where it can, so that no path, character or token is cut in two. */
static void report_log(Progress *progress)
{
    static char chunk[LOG_CHUNK + 1];
    g_autofree char *path = job_path(progress->job, "log");
    g_auto(Fd) log = open(path, O_RDONLY | O_CLOEXEC);
    for (ssize_t count; (count = pread(log, chunk, LOG_CHUNK, progress->logged)) > 0;) {
        size_t whole = length_of_whole_lines(chunk, (size_t)count);
        if (!whole && count < LOG_CHUNK && !job_has_ended(progress->job))
            return;
        size_t size = whole ? whole : (size_t)count;
        report_log_chunk(progress->task, chunk, size);
        progress->logged += (off_t)size;
    }
}

static bool report_progress(Progress *progress, GError **error)
{
    Job *job = progress->job;
    if (!job_reload(job, error))
        return false;
    bool does_the_task = progress->purpose == JOB_DOES_THE_TASK;
    if (does_the_task && !progress->begun && job->state != JOB_QUEUED) {
        report_text(progress->task, TASK_EVENT_BEGIN, g_get_host_name());
        progress->begun = true;
    }
    g_autofree char *activity = job_has_ended(job) ? NULL : job_activity(job);
    if (activity && !streq(activity, progress->activity)) {
        report_text(progress->task, TASK_EVENT_ACTIVITY,
                    does_the_task ? activity : WAITING_PREFIX "for IREE to be set up");
        g_free(progress->activity);
        progress->activity = g_steal_pointer(&activity);
    }
    report_log(progress);
    progress->reported_at = g_get_monotonic_time();
    return true;
}

static bool follow(Progress *progress, GError **error)
{
    const Job *job = progress->job;
    g_auto(Fd) link = -1;
    while (store_is_active(job->ws, job->id)) {
        if (got_sigterm)
            return fail(error, ECANCELED, "stopped");
        if (link < 0 && !link_watch(job->ws, &link, job->id, error))
            return false;
        link_await_message(&link, NAP_MS);
        if (g_get_monotonic_time() - progress->reported_at < NAP_MS * 1000L)
            continue;
        if (!report_progress(progress, error) || !report_flush(progress->task->report, error))
            return false;
    }
    return report_progress(progress, error);
}

Job *local_job_execute(const NodeTask *task, const Args *args, LocalJobPurpose purpose,
                       GError **error)
{
    JobId id = submit_job(args, NULL, error);
    if (!id)
        return NULL;
    g_autoptr(Job) job = job_load(args->ws, id, error);
    if (!job)
        return NULL;
    Progress progress = {
        .task = task, .job = job, .purpose = purpose, .reported_at = g_get_monotonic_time()};
    bool has_ended = follow(&progress, error);
    g_free(progress.activity);
    if (has_ended)
        return g_steal_pointer(&job);
    if (job_reload(job, NULL) && job_cancel(job, NULL))
        link_wait_briefly(job->ws, id, CANCEL_PATIENCE_MS);
    return NULL;
}
