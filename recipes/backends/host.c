#include "recipes/backends/host.h"

#include "core/base/machine.h"
#include "recipes/run/trial.h"

#define DEVICE "host"

static char *device(const Backend *backend)
{
    return g_strdup(DEVICE);
}

static bool plan_run(Plan *plan, const Run *run, GError **error)
{
    Step *step = trial_plan(plan, run, site_local(plan, "this machine"), DEVICE, error);
    if (step)
        step_need(step, NEED_MACHINE, NEED_ALL);
    return step != NULL;
}

static bool check(Step *step, GError **error)
{
    g_autofree char *cpu = machine_cpu_name();
    step_log(step, "cpu %s\ncores %d", cpu, machine_cores());
    g_autoptr(Tool) compiler = tool_find(step->plan->ws, IREE_COMPILE, NULL, false, error);
    g_autoptr(Tool) runtime =
        compiler ? tool_find_beside(step->plan->ws, IREE_BENCHMARK, compiler, error) : NULL;
    if (!runtime ||
        !step_spawn(step, &(Spawn){WORDS(compiler->path, "--version"), .silent = true}, error) ||
        !step_spawn(step, &(Spawn){WORDS(runtime->path, "--help"), .silent = true}, error))
        return false;
    step_log(step, "compiler %s\nruntime %s", compiler->path, runtime->path);
    return true;
}

static bool plan_host_check(Plan *plan, const Backend *backend, GError **error)
{
    plan_call(plan, "check", check, NULL);
    return true;
}

const BackendKind host_kind = {.name = "host",
                               .target = "host",
                               .device = device,
                               .plan_check = plan_host_check,
                               .plan_run = plan_run};
