/* The steps are executed in order, and a step may add more, which come next. For each:
 *
 *   1. If the last step had a device and this one has not the same, that device is closed.
 *   2. The supervisor comes to hold exactly what the step needs. What both steps need is never let
 *      go.
 *   3. A device is also locked against other workspaces, cleaned up after any dead holder, and
 *      marked.
 *   4. Unless the step only prepares, the job becomes `running`. Then the step is executed.
 *
 * Neighbouring STEP_PARALLEL steps are executed together instead. If one fails, only STEP_ALWAYS
 * steps follow.
 *
 * After a failure or a stop, the job's processes are ended first. Then each step that has begun
 * cleans up, latest first, with everything still held. Only then is the device closed, and it stays
 * marked as dirty unless every clean-up has worked. */
#include "core/runner/execute.h"

#include "core/job/status.h"
#include "core/plan/device.h"
#include "core/runner/parallel.h"

#define CLEANUP_LIMIT_S 300

typedef struct {
    Plan *plan;
    guint begun; /* how many steps have */
    DeviceLock *device;
    GError *parallel_failure; /* the first */
} Execution;

/* Someone outside this workspace has the device. We hold nothing else, however long that takes. */
static bool wait_for_device(Execution *execution, Step *step, GError **error)
{
    g_autofree char *name = need_of_device(step->device->name);
    g_autoptr(Needs) only_device = needs_new();
    needs_set(only_device, name, NEED_ALL);
    return self_hold(only_device, error) && device_wait(execution->device, error) &&
           self_hold(step->needs, error);
}

static bool take_device(Execution *execution, Step *step, GError **error)
{
    execution->device = device_open(step->plan->ws, step->device->name, step->plan->job->id);
    if (!device_try(execution->device) && !wait_for_device(execution, step, error))
        return false;
    return self_begin(error) && device_mark(execution->device, step, error);
}

static bool take_needs(Execution *execution, Step *step, GError **error)
{
    const Step *before =
        execution->begun ? execution->plan->steps->pdata[execution->begun - 1] : NULL;
    bool keeps_device = before && before->device == step->device;
    if (!keeps_device && execution->device)
        device_close(g_steal_pointer(&execution->device), true);
    if (!step_check_stop(error) || !self_hold(step->needs, error))
        return false;
    if (keeps_device || !step->device)
        return true;
    return take_device(execution, step, error);
}

/* The position of the first step from `first` on that is not parallel. */
static guint end_of_parallel_steps(const Plan *plan, guint first)
{
    for (guint i = first; i < plan->steps->len; i++) {
        const Step *step = plan->steps->pdata[i];
        if (!(step->flags & STEP_PARALLEL))
            return i;
    }
    return plan->steps->len;
}

static bool execute_next(Execution *execution, GError **error)
{
    Plan *plan = execution->plan;
    Step *step = plan->steps->pdata[execution->begun];
    /* Any steps that this one adds keep what it holds. */
    needs_free(plan->holds);
    plan->holds = needs_without_computing(step->needs);
    plan->device = step->device;

    if (step->flags & STEP_PARALLEL) {
        guint end = end_of_parallel_steps(plan, execution->begun);
        return execute_in_parallel(plan, &execution->begun, end, &execution->parallel_failure,
                                   error);
    }
    if (execution->parallel_failure && !(step->flags & STEP_ALWAYS))
        return fail_with(error, &execution->parallel_failure);
    step_set_stage(step, step->stage);
    if (!take_needs(execution, step, error))
        return false;
    execution->begun++;
    plan->next_position = execution->begun;
    if (!(step->flags & STEP_PREPARES) && !self_begin(error))
        return false;
    return step_execute(step, error);
}

static bool execute_all(Execution *execution, GError **error)
{
    while (execution->begun < execution->plan->steps->len) {
        bool ok = execute_next(execution, error);
        job_set_progress(execution->plan->job, NULL, NULL);
        if (!ok)
            return false;
    }
    if (execution->parallel_failure)
        return fail_with(error, &execution->parallel_failure);
    return self_begin(error); /* only a running job can become done */
}

/* Gives false if any step could not clean up. */
static bool clean_up(Execution *execution)
{
    bool is_clean = true;
    for (guint i = execution->begun; i--;) {
        Step *step = execution->plan->steps->pdata[i];
        g_autoptr(GError) error = NULL;
        self_clear_stop();
        self_set_timeout(CLEANUP_LIMIT_S);
        if (step->cleanup && !step->cleanup(step, &error)) {
            step_log(step, "merlinfs: cleaning up after '%s' failed: %s", step->stage,
                     error->message);
            is_clean = false;
        }
    }
    self_clear_stop();
    return is_clean;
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
    self_set_next_device(first_device(plan));
    bool ok = execute_all(&execution, error);
    g_clear_error(&execution.parallel_failure);
    *stopped = ok ? STOP_NONE : self_stop_reason();
    if (!ok && plan->job->state == JOB_RUNNING)
        self_end_processes();
    bool is_clean = ok || clean_up(&execution);
    if (execution.device)
        device_close(execution.device, is_clean);
    return ok;
}
