#include "core/runner/tidy.h"

#include "core/base/processes.h"
#include "core/job/watchdog.h"
#include "core/plan/device.h"
#include "core/plan/link.h"
#include "core/plan/self.h"
#include "core/store/outdir.h"

#include <poll.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#define TAG_VARIABLE "MERLINFS_TIDIES"

/* What the new process gets is made beforehand, since a signal handler can allocate nothing. */
static struct {
    volatile sig_atomic_t is_arranged;
    int record;
    GStrv env;
} handover;

static void release_outputs_and_device(Job *job, const char *tag)
{
    outdir_settle(job, false, NULL);
    if (job->record.device)
        device_forget(job->record.device, tag);
}

void tidy_after_death(Job *job)
{
    g_autofree char *tag = job_tag(job);
    self_end_processes();
    release_outputs_and_device(job, tag);
}

/* The watchdog calls this in its signal handler. */
static void hand_over(void)
{
    static const char *const argv[] = {TIDY_NAME, RUNNER_ARGUMENT, "/", NULL};
    if (!handover.is_arranged)
        return;
    pid_t pid = _Fork();
    if (pid == 0) {
        dup2(handover.record, STDIN_FILENO);
        execve("/proc/self/exe", (char **)argv, handover.env);
    }
    if (pid > 0)
        (void)TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
}

void tidy_on_removal(const Job *job)
{
    g_autofree char *tag = job_tag(job);
    g_autofree char *record = job_path(job, "record");
    handover.record = job->fd;
    handover.env = g_environ_setenv(g_strdupv(job->ws->own_env), TAG_VARIABLE, tag, TRUE);
    /* The process must make no new state directory, and can make none there. */
    handover.env = g_environ_setenv(handover.env, "MERLINFS_STATE", "/dev/null", TRUE);
    handover.is_arranged = true;
    watchdog_start(job->ws, record, job->fd, hand_over);
}

void tidy_call_off(void)
{
    handover.is_arranged = false;
}

bool tidy_serve(Workspace *ws)
{
    prctl(PR_SET_NAME, TIDY_NAME);
    const char *tag = g_getenv(TAG_VARIABLE);
    pid_t supervisor = getppid();
    g_auto(Fd) handle = pidfd_open(supervisor, 0);
    g_autoptr(Job) job = job_adopt(ws, STDIN_FILENO);
    /* If the supervisor has been killed, our parent is some other process. */
    if (!tag || !job || getsid(0) != supervisor)
        return false;
    processes_end(tag, supervisor, TERM_GRACE_MS);
    pidfd_send_signal(handle, SIGKILL, NULL, 0);
    (void)TEMP_FAILURE_RETRY(poll(&(struct pollfd){handle, POLLIN}, 1, -1));
    release_outputs_and_device(job, tag);
    return true;
}
