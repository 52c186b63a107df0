#include "core/commands/follow.h"

#include "core/base/text.h"
#include "core/job/status.h"
#include "core/job/watchdog.h"
#include "core/plan/link.h"
#include "core/runner/control.h"

#include <signal.h>
#include <sys/ioctl.h>

#define TICK_MS 500
#define ERASE_LINE "\r\033[K"

typedef struct {
    Job *job;
    int flags;
    int64_t began;
    int64_t reloaded; /* when the job last was */
    off_t offset;     /* in the log */
    bool mid_line;    /* the log's last line has no end yet */
    bool on_terminal;
    bool shows_progress;
    char *last_wait; /* the last that a pipe was told of */
} Follower;

static volatile sig_atomic_t interrupts;

static void on_interrupt(int signal)
{
    interrupts++;
}

/* The watchdog and a lack of descriptors each end the process at once, and need these. */
static struct {
    const Follower *follower;
    char gone[256];
} leaving;

static void leave_as_gone(void)
{
    G_GNUC_UNUSED ssize_t size = write(STDERR_FILENO, leaving.gone, strlen(leaving.gone));
    _exit(EXIT_LOST);
}

static void leave_exhausted(const char *message)
{
    g_autoptr(GError) error = g_error_new_literal(FAILURE, EMFILE, message);
    watchdog_stop();
    if (leaving.follower->flags & FOLLOW_CANCELS)
        job_withdraw(leaving.follower->job->ws, leaving.follower->job->id, &error);
    g_printerr("merlinfs: %s\n", error->message);
}

static void erase_progress(Follower *follower)
{
    if (follower->shows_progress)
        g_printerr(ERASE_LINE);
    follower->shows_progress = false;
}

static bool copy_log(Follower *follower)
{
    g_autofree char *path = job_path(follower->job, "log");
    g_auto(Fd) log = file_open_to_read(path);
    char chunk[65536];
    while (!interrupts) {
        ssize_t count = pread(log, chunk, sizeof chunk, follower->offset);
        if (count <= 0)
            break;
        erase_progress(follower);
        follower->mid_line = chunk[count - 1] != '\n';
        if (!fd_write(STDOUT_FILENO, chunk, (size_t)count))
            return false;
        follower->offset += count;
    }
    return true;
}

bool job_print_log(const Job *job, GError **error)
{
    return copy_log(&(Follower){.job = (Job *)job}) || fail_errno(error, "cannot print the log");
}

/* A terminal gets one line, which is rewritten. */
static void show_on_terminal(Follower *follower, const char *activity, double elapsed_s)
{
    struct winsize size = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    size_t columns = size.ws_col > 8 ? size.ws_col : 80;
    g_autofree char *time = text_duration(elapsed_s);
    g_autofree char *line =
        g_strdup_printf("[job " JOB_ID ", %s] %s", follower->job->id, time, activity);
    g_autofree char *fitted = text_one_line(line, columns - 4);
    g_printerr(ERASE_LINE "%s", fitted);
    follower->shows_progress = true;
}

/* A pipe is only told why nothing is happening. */
static void show_in_pipe(Follower *follower, const char *activity)
{
    if (!g_str_has_prefix(activity, "waiting") || streq(activity, follower->last_wait))
        return;
    g_printerr("merlinfs: job " JOB_ID " is %s\n", follower->job->id, activity);
    g_free(follower->last_wait);
    follower->last_wait = g_strdup(activity);
}

static void show_progress(Follower *follower)
{
    int64_t now = g_get_monotonic_time();
    double elapsed_s = (double)(now - follower->began) / G_USEC_PER_SEC;
    if (elapsed_s * 1000 < TICK_MS || follower->mid_line)
        return;
    /* A running job is reloaded once a tick, since a parent's record is long and its log is busy.
     */
    bool is_due = follower->job->state == JOB_QUEUED || now - follower->reloaded >= TICK_MS * 1000L;
    if (is_due && job_reload(follower->job, NULL))
        follower->reloaded = now;
    if (job_has_ended(follower->job))
        return;
    g_autofree char *activity = job_activity(follower->job);
    if (follower->on_terminal)
        show_on_terminal(follower, activity, elapsed_s);
    else
        show_in_pipe(follower, activity);
}

static bool handle_interrupt(Follower *follower, GError **error)
{
    interrupts = 0;
    sigaction(SIGINT, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    erase_progress(follower);
    g_printerr("merlinfs: cancelling job " JOB_ID "; Ctrl-C again stops waiting for that\n",
               follower->job->id);
    return job_reload(follower->job, error) && job_cancel(follower->job, error);
}

static int64_t milliseconds_left(const Follower *follower, double timeout_s)
{
    if (timeout_s <= 0)
        return G_MAXINT;
    int64_t waited_ms = (g_get_monotonic_time() - follower->began) / 1000;
    return (int64_t)(timeout_s * 1000) - waited_ms;
}

static bool wait_for_end(Follower *follower, double timeout_s, GError **error)
{
    const Job *job = follower->job;
    g_auto(Fd) link = -1;
    while (store_is_active(job->ws, job->id)) {
        if (interrupts && !handle_interrupt(follower, error))
            return false;
        if (link < 0 && !link_watch(job->ws, &link, job->id, error))
            return false;
        int64_t left_ms = milliseconds_left(follower, timeout_s);
        if (left_ms <= 0)
            return fail_status(error, EXIT_TIMED_OUT,
                               "job " JOB_ID " has not ended yet, and goes on", job->id);
        /* We look by ourselves now and then too, since the runner may be stopped. */
        link_await_message(&link, (int)MIN(left_ms, TICK_MS));
        if (follower->flags & FOLLOW_LOG && copy_log(follower))
            show_progress(follower);
    }
    return true;
}

static bool follow(Follower *follower, double timeout_s, GError **error)
{
    Job *job = follower->job;
    g_autofree char *path = job_path(job, "record");
    g_auto(Fd) record = file_open_to_read(path);
    if (!job_reload(job, error)) /* this also shows that the open record is this job's */
        return false;
    g_snprintf(leaving.gone, sizeof leaving.gone, "%smerlinfs: job " JOB_ID " " JOB_IS_GONE "\n",
               follower->on_terminal ? ERASE_LINE : "", job->id);
    watchdog_start(job->ws, path, record, leave_as_gone);
    bool ended = wait_for_end(follower, timeout_s, error);
    erase_progress(follower);
    interrupts = 0;
    if (follower->flags & FOLLOW_LOG)
        copy_log(follower);
    ended = ended && job_reload(job, error);
    watchdog_stop();
    return ended;
}

static bool report_end(const Job *job, GError **error)
{
    if (job->state == JOB_DONE)
        return true;
    const char *state = job_state_names[job->state];
    if (job->state == JOB_CANCELLED)
        return fail_status(error, job_exit_status(job), "job " JOB_ID " %s", job->id, state);
    g_autofree char *why = job_failure(job);
    return fail_status(error, job_exit_status(job), "job " JOB_ID " %s: %s", job->id, state, why);
}

bool job_follow(Job *job, int flags, double timeout_s, GError **error)
{
    Follower follower = {.job = job,
                         .flags = flags,
                         .began = g_get_monotonic_time(),
                         .on_terminal = isatty(STDERR_FILENO) && !streq(g_getenv("TERM"), "dumb")};
    if (flags & FOLLOW_CANCELS)
        sigaction(SIGINT, &(struct sigaction){.sa_handler = on_interrupt}, NULL);
    leaving.follower = &follower;
    fd_on_exhaustion(leave_exhausted);
    g_autoptr(GError) cause = NULL;
    bool ended = follow(&follower, timeout_s, &cause);
    fd_on_exhaustion(NULL);
    leaving.follower = NULL;
    g_free(follower.last_wait);
    if (g_error_matches(cause, FAILURE, ENOENT) || (ended && !job_has_ended(job)))
        return fail_status(error, EXIT_LOST, "job " JOB_ID " " JOB_IS_GONE, job->id);
    if (ended)
        return report_end(job, error);
    if (flags & FOLLOW_CANCELS)
        job_withdraw(job->ws, job->id, &cause);
    return fail_with(error, &cause);
}
