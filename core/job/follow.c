#include "core/job/follow.h"

#include "core/base/text.h"
#include "core/job/control.h"
#include "core/job/status.h"
#include "core/run/link.h"

#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>

#define TICK_MS 500
#define ERASE_LINE "\r\033[K"

typedef struct {
    Job *job;
    int flags;
    int64_t began, looked;
    off_t offset;
    bool mid_line;
    bool on_terminal;
    bool shows_progress;
    char *last_wait; /* told in a pipe */
} Follower;

static volatile sig_atomic_t interrupts;

static void on_interrupt(int signal)
{
    interrupts++;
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
    g_auto(Fd) log = open(path, O_RDONLY | O_CLOEXEC);
    char chunk[65536];
    for (ssize_t count;
         !interrupts && (count = pread(log, chunk, sizeof chunk, follower->offset)) > 0;
         follower->offset += count) {
        erase_progress(follower);
        follower->mid_line = chunk[count - 1] != '\n';
        if (!fd_write(STDOUT_FILENO, chunk, (size_t)count))
            return false;
    }
    return true;
}

bool job_print_log(const Job *job, GError **error)
{
    return copy_log(&(Follower){.job = (Job *)job}) || fail_errno(error, "cannot print the log");
}

/* A terminal gets one line that is rewritten. A pipe is only told why nothing is happening. */
static void show_progress(Follower *follower)
{
    int64_t now = g_get_monotonic_time();
    double elapsed = (double)(now - follower->began) / G_USEC_PER_SEC;
    if (elapsed * 1000 < TICK_MS || follower->mid_line)
        return;
    /* A sweep's record is long, and its log grows often. */
    bool due = follower->job->state == JOB_QUEUED || now - follower->looked >= TICK_MS * 1000L;
    if (due && job_reload(follower->job, NULL))
        follower->looked = now;
    if (job_has_ended(follower->job))
        return;
    g_autofree char *activity = job_activity(follower->job);
    if (follower->on_terminal) {
        struct winsize size = {0};
        ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
        g_autofree char *time = text_duration(elapsed);
        g_autofree char *line =
            g_strdup_printf("[job " JOB_ID ", %s] %s", follower->job->id, time, activity);
        g_autofree char *fitted = text_one_line(line, (size.ws_col > 8 ? size.ws_col : 80) - 4U);
        g_printerr(ERASE_LINE "%s", fitted);
        follower->shows_progress = true;
    } else if (g_str_has_prefix(activity, "waiting") && !streq(activity, follower->last_wait)) {
        g_printerr("merlinfs: job " JOB_ID " is %s\n", follower->job->id, activity);
        g_free(follower->last_wait);
        follower->last_wait = g_steal_pointer(&activity);
    }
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

static bool wait_for_end(Follower *follower, double timeout_s, GError **error)
{
    const Job *job = follower->job;
    g_auto(Fd) link = -1;
    while (store_is_active(job->ws, job->id)) {
        if ((interrupts && !handle_interrupt(follower, error)) ||
            (link < 0 && !link_watch(job->ws, &link, job->id, error)))
            return false;
        int64_t waited_ms = (g_get_monotonic_time() - follower->began) / 1000;
        int64_t left_ms = timeout_s > 0 ? (int64_t)(timeout_s * 1000) - waited_ms : G_MAXINT;
        if (left_ms <= 0)
            return fail_status(error, EXIT_TIMED_OUT,
                               "job " JOB_ID " has not ended yet, and goes on", job->id);
        bool ticks = follower->flags & FOLLOW_LOG && (follower->on_terminal || waited_ms < TICK_MS);
        if (poll(&(struct pollfd){link, POLLIN}, 1, (int)MIN(left_ms, ticks ? TICK_MS : G_MAXINT)) >
            0) {
            g_autoptr(Json) news = link_receive(link);
            if (!news)
                fd_close(&link);
        }
        if (follower->flags & FOLLOW_LOG && copy_log(follower))
            show_progress(follower);
    }
    return true;
}

bool job_follow(Job *job, int flags, double timeout_s, GError **error)
{
    Follower follower = {job, flags, g_get_monotonic_time(),
                         .on_terminal = isatty(STDERR_FILENO) && !streq(g_getenv("TERM"), "dumb")};
    if (flags & FOLLOW_CANCELS)
        sigaction(SIGINT, &(struct sigaction){.sa_handler = on_interrupt}, NULL);
    bool ended = wait_for_end(&follower, timeout_s, error);
    erase_progress(&follower);
    g_free(follower.last_wait);
    interrupts = 0;
    if (flags & FOLLOW_LOG)
        copy_log(&follower);
    if (!ended || !job_reload(job, error))
        return false;
    g_autofree char *why =
        job->state == JOB_FAILED || job->state == JOB_LOST ? job_failure(job) : NULL;
    return job->state == JOB_DONE ||
           fail_status(error, job_exit_status(job), "job " JOB_ID " %s%s%s", job->id,
                       job_state_names[job->state], why ? ": " : "", why ? why : "");
}
