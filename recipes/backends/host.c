#include "recipes/backends/host.h"

#include "core/base/system.h"
#include "recipes/backends/shell/local.h"
#include "recipes/run/runtime.h"

#define DEVICE "host"

static char *device(const Backend *backend)
{
    return g_strdup(DEVICE);
}

static Machine *open_host(Plan *plan, const Backend *backend, GError **error)
{
    Shell *shell = local_shell_new(plan, "this machine", SHELL_CAN_ALL);
    const char *named = runtime_named(plan->args, backend->config);
    if (runtime_is_player(plan->args, backend->config))
        shell->machine.can |= USES_PLAYER;
    else
        shell->runtime = named;
    if (!shell->runtime)
        shell->machine.runtime_source = RUNTIME_OF_COMPILER;
    shell->device = DEVICE;
    shell->machine_need = NEED_ALL;
    return &shell->machine;
}

static bool starts(Step *step, const Tool *tool, const char *flag, GError **error)
{
    return step_spawn(step, &(Spawn){.argv = WORDS(tool->path, flag), .silent = true}, error);
}

static bool check(Step *step, GError **error)
{
    g_autofree char *cpu = system_cpu_name();
    step_log(step, "cpu %s\ncores %d", cpu, system_cores());
    g_autoptr(Tool) compiler = tool_find(step->plan->ws, IREE_COMPILE, NULL, false, error);
    if (!compiler)
        return false;
    g_autoptr(Tool) runtime = tool_find_beside(step->plan->ws, IREE_BENCHMARK, compiler, error);
    if (!runtime || !starts(step, compiler, "--version", error) ||
        !starts(step, runtime, "--help", error))
        return false;
    step_log(step, "compiler %s\nruntime %s", compiler->path, runtime->path);
    return true;
}

static bool plan_host_check(Plan *plan, const Backend *backend, GError **error)
{
    plan_call(plan, "check", check, NULL);
    return true;
}

const BackendKind host_kind = {
    .name = "host",
    .target = "host",
    .open = open_host,
    .plan_check = plan_host_check,
    .device = device,
};
