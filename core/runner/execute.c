#include "core/runner/execute.h"

#include "core/job/status.h"
#include "core/plan/device.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#define CLEANUP_LIMIT_S 300
#define MOST_WORKERS 64

typedef struct {
    Plan *plan;
    guint begun; /* steps */
    DeviceLock *device;
    GError *spared; /* the first failure among parallel steps */
} Execution;

static bool take_device(Execution *execution, Step *step, GError **error)
{
    const Device *device = step->device;
    execution->device = device_open(step->plan->ws, device->name, step->plan->job->id);
    if (!device_try(execution->device)) {
        /* Someone outside this workspace has it. Hold nothing else for however long that takes. */
        g_autofree char *name = need_of_device(device->name);
        g_autoptr(Json) only_device = json_pack("{si}", name, NEED_ALL);
        if (!self_hold(only_device, error) || !device_wait(execution->device, error) ||
            !self_hold(step->needs, error))
            return false;
    }
    return self_begin(error) && device_mark(execution->device, step, error);
}

static bool take_needs(Execution *execution, Step *step, GError **error)
{
    const Step *before =
        execution->begun ? execution->plan->steps->pdata[execution->begun - 1] : NULL;
    bool same_device = before && before->device == step->device;
    if (!same_device && execution->device)
        device_close(g_steal_pointer(&execution->device), true);
    return step_check_stop(error) && self_hold(step->needs, error) &&
           (same_device || !step->device || take_device(execution, step, error));
}

static bool run_step(Step *step, GError **error)
{
    if (!(step->flags & STEP_PREPARES) && !self_begin(error))
        return false;
    return step->run ? step->run(step, error) : step_spawn(step, NULL, error);
}

/* Writes any failure to `report`, whose end is also the sign that the worker has gone. */
static G_NORETURN void work(Step *step, Json *held_by_supervisor, int report)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    self_become_worker();
    const char *name = NULL;
    Json *amount = NULL;
    json_object_foreach (held_by_supervisor, name, amount)
        json_object_del(step->needs, name);
    GError *error = NULL;
    if (self_hold(step->needs, &error) && run_step(step, &error))
        _exit(0);
    g_autofree char *text = g_strdup_printf("%s: %s", step->stage, error->message);
    fd_write(report, text, MIN(strlen(text), PIPE_BUF));
    _exit(1);
}

typedef struct {
    struct pollfd reports[MOST_WORKERS];
    pid_t pids[MOST_WORKERS];
    int count;
} Workers;

static bool start_worker(Workers *workers, Step *step, Json *held, GError **error)
{
    int report[2];
    if (pipe2(report, O_CLOEXEC) != 0)
        return fail_errno(error, "cannot start a parallel step");
    pid_t pid = fork();
    if (pid == 0)
        work(step, held, report[1]);
    fd_close(&report[1]);
    if (pid < 0) {
        fd_close(&report[0]);
        return fail_errno(error, "cannot start a parallel step");
    }
    workers->pids[workers->count] = pid;
    workers->reports[workers->count++] = (struct pollfd){report[0], POLLIN};
    return true;
}

static void reap_worker(Execution *execution, Workers *workers, int which)
{
    char text[PIPE_BUF + 1] = {0};
    int status = 0;
    ssize_t length = TEMP_FAILURE_RETRY(read(workers->reports[which].fd, text, PIPE_BUF));
    (void)TEMP_FAILURE_RETRY(waitpid(workers->pids[which], &status, 0));
    if (status && !execution->spared)
        fail(&execution->spared, EIO, "%s", length > 0 ? text : "a parallel step was killed");
    close(workers->reports[which].fd);
    workers->count--;
    workers->reports[which] = workers->reports[workers->count];
    workers->pids[which] = workers->pids[workers->count];
}

/* The supervisor keeps what the steps hold together; each worker asks for the rest by itself. */
static bool run_parallel(Execution *execution, guint end, GError **error)
{
    Plan *plan = execution->plan;
    Step *first = plan->steps->pdata[execution->begun];
    g_autoptr(Json) held = json_copy(plan->held);
    Workers workers = {0};
    int most = (int)MIN(needs_slots(plan->ws) + 1, MOST_WORKERS); /* one more is ready to go next */
    guint total = end - execution->begun, finished = 0;
    bool ok = self_hold(held, error) && self_begin(error);
    step_set_stage(first, "parallel steps");
    while (ok && finished < total) {
        while (ok && execution->begun < end && workers.count < most)
            ok = start_worker(&workers, plan->steps->pdata[execution->begun++], held, error);
        step_progress(first, "%u of %u done", finished, total);
        ok = ok && step_poll(workers.reports, workers.count, -1, error);
        for (int i = workers.count; ok && i--;)
            if (workers.reports[i].revents && ++finished)
                reap_worker(execution, &workers, i);
    }
    while (workers.count)
        close(workers.reports[--workers.count].fd);
    return ok && job_reload(plan->job, error);
}

static bool run_next(Execution *execution, GError **error)
{
    Plan *plan = execution->plan;
    Step *step = plan->steps->pdata[execution->begun];
    json_object_clear(plan->held);
    json_object_update(plan->held, step->needs);
    FOR_EACH_WORD (name, WORDS(NEED_CPU, NEED_MEMORY, NEED_MACHINE))
        json_object_del(plan->held, name);
    plan->device = step->device;
    guint end = execution->begun;
    while (end < plan->steps->len && ((Step *)plan->steps->pdata[end])->flags & STEP_PARALLEL)
        end++;
    if (end > execution->begun)
        return run_parallel(execution, end, error);
    if (execution->spared && !(step->flags & STEP_ALWAYS))
        return fail_with(error, &execution->spared);
    step_set_stage(step, step->stage);
    if (!take_needs(execution, step, error))
        return false;
    plan->next_place = ++execution->begun;
    return run_step(step, error);
}

static bool clean_up(Execution *execution)
{
    bool clean = true;
    for (guint i = execution->begun; i--;) {
        Step *step = execution->plan->steps->pdata[i];
        g_autoptr(GError) error = NULL;
        self_clear_stop();
        self_set_timeout(CLEANUP_LIMIT_S);
        if (step->cleanup && !step->cleanup(step, &error)) {
            step_log(step, "merlinfs: cleaning up after '%s' failed: %s", step->stage,
                     error->message);
            clean = false;
        }
    }
    self_clear_stop();
    return clean;
}

static const Device *first_device(const Plan *plan)
{
    FOR_EACH (const Step, step, plan->steps)
        if (step->device)
            return step->device;
    return NULL;
}

bool execute_steps(Plan *plan, StopReason *stopped, GError **error)
{
    Execution execution = {.plan = plan};
    bool ok = true;
    self_head_for(first_device(plan));
    while (ok && execution.begun < plan->steps->len) {
        ok = run_next(&execution, error);
        job_set_progress(plan->job, NULL, NULL);
    }
    if (ok && execution.spared)
        ok = fail_with(error, &execution.spared);
    g_clear_error(&execution.spared);
    ok = ok && self_begin(error);
    *stopped = ok ? STOP_NONE : self_stop_reason();
    if (!ok && plan->job->state == JOB_RUNNING)
        self_end_processes();
    bool clean = ok || clean_up(&execution);
    if (execution.device)
        device_close(execution.device, clean);
    return ok;
}
