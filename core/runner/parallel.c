#include "core/runner/parallel.h"

#include "core/plan/self.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#define MOST_WORKERS 64

/* A worker writes any failure to its report, a pipe whose end also shows that it has gone. */
typedef struct {
    struct pollfd reports[MOST_WORKERS];
    pid_t pids[MOST_WORKERS];
    int count;
    int most;
    guint finished;
} Workers;

static G_NORETURN void work(Step *step, int report)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    self_become_worker();
    FOR_EACH (const Need, held_by_supervisor, step->plan->holds)
        step_drop_need(step, held_by_supervisor->name);
    GError *error = NULL;
    if (self_hold(step->needs, &error) && step_execute(step, &error))
        _exit(0);
    g_autofree char *text = g_strdup_printf("%s: %s", step->stage, error->message);
    fd_write(report, text, MIN(strlen(text), PIPE_BUF));
    _exit(1);
}

static bool start_worker(Workers *workers, Step *step, GError **error)
{
    int report[2];
    if (pipe2(report, O_CLOEXEC) != 0)
        return fail_errno(error, "cannot start a parallel step");
    pid_t pid = fork();
    if (pid == 0)
        work(step, report[1]);
    fd_close(&report[1]);
    if (pid < 0) {
        fd_close(&report[0]);
        return fail_errno(error, "cannot start a parallel step");
    }
    workers->pids[workers->count] = pid;
    workers->reports[workers->count] = (struct pollfd){.fd = report[0], .events = POLLIN};
    workers->count++;
    return true;
}

static bool start_workers(Workers *workers, Plan *plan, guint *next, guint end, GError **error)
{
    while (*next < end && workers->count < workers->most) {
        Step *step = plan->steps->pdata[*next];
        *next += 1;
        if (!start_worker(workers, step, error))
            return false;
    }
    return true;
}

static void reap_worker(Workers *workers, int which, GError **failure)
{
    char text[PIPE_BUF + 1] = {0};
    int status = 0;
    ssize_t length = TEMP_FAILURE_RETRY(read(workers->reports[which].fd, text, PIPE_BUF));
    (void)TEMP_FAILURE_RETRY(waitpid(workers->pids[which], &status, 0));
    if (status && !*failure)
        fail(failure, EIO, "%s", length > 0 ? text : "a parallel step was killed");
    close(workers->reports[which].fd);
    workers->finished++;
    workers->count--;
    workers->reports[which] = workers->reports[workers->count];
    workers->pids[which] = workers->pids[workers->count];
}

static bool await_workers(Workers *workers, GError **failure, GError **error)
{
    if (!step_poll(workers->reports, workers->count, -1, error))
        return false;
    for (int i = workers->count; i--;)
        if (workers->reports[i].revents)
            reap_worker(workers, i, failure);
    return true;
}

bool execute_in_parallel(Plan *plan, guint *next, guint end, GError **failure, GError **error)
{
    Step *first = plan->steps->pdata[*next];
    guint total = end - *next;
    /* With one more worker than there are slots, one is always ready to take the next. */
    int64_t slots = needs_slots(plan->ws);
    Workers workers = {.most = (int)MIN(slots + 1, MOST_WORKERS)};
    bool ok = self_hold(plan->holds, error) && self_begin(error);
    step_set_stage(first, "parallel steps");
    while (ok && workers.finished < total) {
        ok = start_workers(&workers, plan, next, end, error);
        step_progress(first, "%u of %u done", workers.finished, total);
        ok = ok && await_workers(&workers, failure, error);
    }
    for (int i = 0; i < workers.count; i++)
        close(workers.reports[i].fd);
    /* The workers have added to the record. */
    return ok && job_reload(plan->job, error);
}
