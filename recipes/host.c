#include "recipes/host.h"

#include "core/base/elf.h"
#include "core/base/machine.h"
#include "core/base/text.h"
#include "core/store/objects.h"
#include "recipes/measure/benchmark.h"
#include "targets/iree/identity.h"

#define DEVICE "host"

typedef struct {
    const Run *run;
    const Tool *tool; /* NULL for a program */
} Measurement;

static char *device(const Backend *backend)
{
    return g_strdup(DEVICE);
}

static Json *describe_machine(void)
{
    g_autofree char *cpu = machine_cpu_name();
    return json_pack("{so so si}", "name", json_text(g_get_host_name()), "cpu", json_text(cpu),
                     "cores", machine_cores());
}

static Json *time_program(Step *step, const Run *run, GError **error)
{
    g_autofree char *program = artifact_path(step->plan->job, run->artifact);
    g_autoptr(Json) samples = json_array();
    for (int64_t i = 0; i < arg_int(step->plan->args, "repetitions"); i++) {
        int64_t began = g_get_monotonic_time();
        if (!step_spawn(step, &(Spawn){.argv = WORDS(program)}, error))
            return NULL;
        json_array_append_new(samples, json_real((double)(g_get_monotonic_time() - began) * 1000));
    }
    return json_pack("[o]", measurement_new("elapsed", "ns", samples));
}

static Json *time_module(Step *step, const Measurement *measurement, GError **error)
{
    g_autofree char *module = artifact_path(step->plan->job, measurement->run->artifact);
    g_autoptr(List) argv =
        benchmark_command(step->plan, measurement->run, measurement->tool->path, module, error);
    g_autoptr(GString) printed = g_string_new(NULL);
    step_record(step, "tools", IREE_BENCHMARK, identity_summary(step, measurement->tool));
    return argv && step_spawn(step, &(Spawn){.argv = list_words(argv), .out = printed}, error)
               ? benchmark_read(printed->str, error)
               : NULL;
}

static bool measure(Step *step, GError **error)
{
    const Measurement *measurement = step->data;
    double load = 0;
    getloadavg(&load, 1);
    Json *found = measurement->tool ? time_module(step, measurement, error)
                                    : time_program(step, measurement->run, error);
    if (!found)
        return false;
    g_autoptr(Json) result = json_pack("{ss so so sf}", "verdict", "passed", "measurements", found,
                                       "hardware", describe_machine(), "load", load);
    return run_publish(step, measurement->run, result, error);
}

static bool check_program(const char *path, GError **error)
{
    g_autoptr(ElfFile) program = elf_read(path);
    g_autoptr(ElfFile) own = elf_read("/proc/self/exe");
    if (!program || !own || program->machine != own->machine)
        return fail(error, ENOEXEC,
                    "%s is built for another kind of CPU; run it on a backend that has one", path);
    return file_is_program(path) || fail(error, EACCES, "%s is not executable; use chmod +x", path);
}

static const Tool *find_benchmark_tool(Plan *plan, const Run *run, GError **error)
{
    if (run->compilation && !plan->dry)
        return plan_own(
            plan, tool_find_beside(plan->ws, IREE_BENCHMARK, run->compilation->compiler, error),
            (GDestroyNotify)tool_free);
    return tool_for_plan(plan, IREE_BENCHMARK,
                         run->compilation ? run->compilation->compiler->origin
                                          : arg_text(plan->args, "build-dir"),
                         false, error);
}

static bool plan_run(Plan *plan, const Run *run, GError **error)
{
    Measurement *measurement = plan_new0(plan, Measurement);
    measurement->run = run;
    if (run->is_program ? !check_program(run->source, error)
                        : !(measurement->tool = find_benchmark_tool(plan, run, error)))
        return false;
    plan_hold_device(plan, DEVICE, NULL, NULL);
    tool_hold(plan, measurement->tool);
    Step *step = plan_call(plan, "measure", measure, measurement);
    step_need(step, NEED_MACHINE, NEED_ALL);
    plan_release(plan);
    if (plan->dry)
        step->argv = run->is_program
                         ? list_of(WORDS(run->source))
                         : benchmark_command(plan, run, measurement->tool->path, run->path, error);
    return !plan->dry || step->argv;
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
