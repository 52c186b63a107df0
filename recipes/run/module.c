#include "recipes/run/module.h"

#include "core/store/objects.h"
#include "recipes/run/call.h"
#include "recipes/run/check.h"
#include "recipes/run/output/benchmark.h"
#include "recipes/run/output/values.h"
#include "recipes/run/runtime.h"

#define DISPATCH_MODULES "benchmarks/vmfb"
#define DISPATCH_SOURCES "sources"
#define ONLY_STATIC "IREE makes benchmarks only of those whose shapes are static"

static bool check_options(const Run *run, bool is_checked, GError **error)
{
    if (!is_checked && arg_given(run->args, "tolerance"))
        return fail_syntax(error, "--tolerance compares nothing by itself; add --check");
    if (run->options.times_dispatches && !run->compilation)
        return fail_syntax(error, "--dispatches needs the model's source, not a .vmfb");
    if (run->options.times_dispatches && run->options.is_traced)
        return fail_syntax(error, "--tracy traces one process; leave out --dispatches");
    return true;
}

static bool find_benchmark(Plan *plan, Run *run, GError **error)
{
    Machine *machine = run->machine;
    run->benchmark = machine->find_tool(plan, machine, run, IREE_BENCHMARK, error);
    if (run->benchmark && run->options.is_traced)
        run->benchmark = runtime_traced(plan, run->benchmark, error);
    return run->benchmark != NULL;
}

bool module_plan(Plan *plan, Run *run, GError **error)
{
    Machine *machine = run->machine;
    bool is_timed = machine->can & CAN_TIME;
    bool is_checked = arg_given(run->args, "check") ? arg_flag(run->args, "check") : !is_timed;
    if (!check_options(run, is_checked, error) || !call_check(plan, run, error))
        return false;
    if (is_timed && !find_benchmark(plan, run, error))
        return false;
    if (is_checked || !is_timed) {
        run->runner = machine->find_tool(plan, machine, run, IREE_RUN, error);
        if (!run->runner)
            return false;
    }
    return !is_checked || check_plan(plan, run, error);
}

static RunFile *module_file(Plan *plan, const char *path, const char *name)
{
    g_autofree char *without_at = g_strdelimit(g_strdup(name), "@", '_');
    return run_file_new(plan, ROLE_MODULE, path, without_at);
}

static Command *tool_command(Plan *plan, const Run *run, const Tool *tool, Purpose purpose,
                             RunFile *module)
{
    const char *name = purpose == PURPOSE_OUTPUTS ? IREE_RUN : IREE_BENCHMARK;
    Command *command = command_new(plan, run, purpose, name);
    command->is_captured = true;
    if (runtime_is_on_path(tool))
        command_add(command, WORDS(tool->path));
    else
        command_add_file(command, "", run_file_new(plan, ROLE_TOOL, tool->path, name));
    command_add(command, WORDS("--device=local-task"));
    if (*run->options.cpu_ids) {
        /* IREE pins its workers by itself, wherever the process is. */
        g_autofree char *ids = g_strjoinv(",", (char **)run->options.cpu_ids);
        command_add(command, WORDS(plan_string(plan, "--task_topology_cpu_ids=%s", ids)));
    }
    command_add_file(command, "--module=", module);
    return command;
}

static void add_call(Plan *plan, Command *command, Words call)
{
    guint position = 0;
    FOR_EACH_WORD (flag, call) {
        const char *path = g_str_has_prefix(flag, INPUT_FLAG) ? input_file(flag) : NULL;
        if (path) {
            g_autofree char *base = g_path_get_basename(path);
            const char *name = plan_string(plan, "input%u/%s", position, base);
            const char *prefix = plan_string(plan, "%.*s", (int)(path - flag), flag);
            command_add_file(command, prefix, run_file_new(plan, ROLE_INPUT, path, name));
        } else {
            command_add(command, WORDS(flag));
        }
        position++;
    }
}

static void add_timing_flags(Plan *plan, const Run *run, Command *command)
{
    if (command->is_captured)
        command_add(command, WORDS("--benchmark_format=json"));
    command_add(command,
                WORDS(plan_string(plan, "--benchmark_repetitions=%d", run->options.repetitions),
                      plan_string(plan, "--benchmark_min_time=%gs", run->options.min_time_s)));
    if (!command->is_captured)
        command_add(command, WORDS("--benchmark_color=false", "--time_unit=ns"));
}

static Command *outputs_command(Plan *plan, const Run *run, RunFile *module, Words call)
{
    Command *command = tool_command(plan, run, run->runner, PURPOSE_OUTPUTS, module);
    add_call(plan, command, call);
    command_add(command, WORDS(ALL_VALUES_FLAG));
    return command;
}

/* On a console the timings are rows, so that whoever has only the log can read and import them. */
static Command *timing_command(Plan *plan, const Run *run, RunFile *module, Words call)
{
    Command *command = tool_command(plan, run, run->benchmark, PURPOSE_TIMING, module);
    command->is_captured = !(run->machine->can & HAS_CONSOLE);
    command->is_traced = run->options.is_traced;
    add_call(plan, command, call);
    add_timing_flags(plan, run, command);
    return command;
}

static void list_dispatch_commands(Plan *plan, Run *run)
{
    g_autofree char *directory = artifact_path(plan->job, DISPATCH_MODULES);
    g_autoptr(List) names = directory_list(directory, "");
    FOR_EACH (const char, name, names) {
        g_autofree char *path = path_join(directory, name);
        RunFile *module = module_file(plan, path, plan_string(plan, DISPATCH_MODULES "/%s", name));
        Command *command = tool_command(plan, run, run->benchmark, PURPOSE_DISPATCH, module);
        command->progress = plan_string(plan, "dispatch %u of %u", name_index + 1, names->len);
        add_timing_flags(plan, run, command);
        g_ptr_array_add(run->commands, command);
    }
}

bool module_list_commands(Step *step, Run *run, GError **error)
{
    Plan *plan = step->plan;
    Words call = call_flags(plan, run, error);
    if (!call)
        return false;
    RunFile *module = module_file(plan, run->file, run->artifact);
    run->commands = plan_own(plan, g_ptr_array_new(), g_ptr_array_unref);
    if (run->runner) {
        Words checked_call = run->reference ? run->reference->call : call;
        g_ptr_array_add(run->commands, outputs_command(plan, run, module, checked_call));
    }
    if (run->benchmark)
        g_ptr_array_add(run->commands, timing_command(plan, run, module, call));
    if (run->benchmark && run->options.times_dispatches)
        list_dispatch_commands(plan, run);
    return true;
}

const Command *module_preview(Plan *plan, const Run *run, GError **error)
{
    Words call = call_flags(plan, run, error);
    if (!call)
        return NULL;
    RunFile *module = module_file(plan, run->path, run->artifact);
    return run->benchmark ? timing_command(plan, run, module, call)
                          : outputs_command(plan, run, module, call);
}

/* A benchmark's name has that of its executable twice, with the target in between. That begins with
 * a function's, which stays unless it is the one that was measured. */
static void shorten_name(Measurement *dispatch, const char *function)
{
    g_autofree char *own = g_regex_escape_string(function, -1);
    g_autofree char *pattern =
        g_strdup_printf("^(.+?_\\d+_).*?_(?=\\1)(%s(.async)?_(?=dispatch_))?", own);
    g_autoptr(GRegex) start = g_regex_new(pattern, 0, 0, NULL);
    g_autofree char *name = g_regex_replace_literal(start, dispatch->name, -1, 0, "", 0, NULL);
    result_set_text(&dispatch->name, name);
}

static void add_dispatches(Result *result, Measurements *found)
{
    const Measurement *whole = array_item(result->measurements, 0);
    FOR_EACH (Measurement, dispatch, found)
        shorten_name(dispatch, whole ? whole->name : "");
    if (!result->dispatches)
        result->dispatches = measurements_new();
    g_ptr_array_extend_and_steal(result->dispatches, found);
}

bool module_read_timing(const Command *command, const char *printed, Result *result, GError **error)
{
    Measurements *found = benchmark_read_report(printed, error);
    if (!found)
        return false;
    if (command->purpose == PURPOSE_DISPATCH) {
        add_dispatches(result, found);
        return true;
    }
    g_ptr_array_extend_and_steal(result->measurements, found);
    return result->measurements->len ||
           fail(error, ENODATA,
                "nothing was measured: the module's functions take inputs that are not known; give "
                "--function and --input, or run the model's source");
}

void module_note_unmeasured(Step *step, const Run *run, Result *result)
{
    guint benchmarks = 0;
    FOR_EACH (const Command, command, run->commands)
        benchmarks += command->purpose == PURPOSE_DISPATCH;
    g_autofree char *directory = artifact_path(step->plan->job, DISPATCH_SOURCES);
    g_autoptr(List) sources = directory_list(directory, ".mlir");
    if (!result->dispatches)
        result->dispatches = measurements_new();
    if (!result->dispatches->len)
        step_log(step, "# no dispatch was measured: " ONLY_STATIC);
    else if (sources->len > benchmarks)
        step_log(step, "# %u of %u dispatches were not measured, and may be hotter: " ONLY_STATIC,
                 sources->len - benchmarks, sources->len);
}
