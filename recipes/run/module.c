#include "recipes/run/module.h"

#include "core/store/objects.h"
#include "recipes/run/output/benchmark.h"
#include "recipes/run/outputs.h"
#include "recipes/run/play.h"
#include "recipes/run/reference.h"
#include "recipes/run/runtime.h"

#define DISPATCH_MODULES "benchmarks/vmfb"
#define DISPATCH_SOURCES "sources"
#define ONLY_STATIC "IREE makes benchmarks only of those whose shapes are static"

static bool find_benchmark(Plan *plan, Run *run, GError **error)
{
    Machine *machine = run->machine;
    run->benchmark = machine->find_tool(plan, machine, run, IREE_BENCHMARK, error);
    if (run->benchmark && run->options.is_traced)
        run->benchmark = runtime_traced(plan, run->benchmark, error);
    return run->benchmark != NULL;
}

static bool needs_outputs(const Run *run)
{
    return run->reference || run->options.saves_outputs || !run->benchmark;
}

/* Whether the run would be complete without its outputs: it is timed, and no option asks for them.
 */
static bool may_only_time(const Run *run)
{
    const RunOptions *options = &run->options;
    bool asks_for_check = options->check == STATED_YES || *options->expected ||
                          options->reference || !isnan(options->tolerance);
    return run->benchmark && !asks_for_check && !options->saves_outputs;
}

/* A run-time needs only one of IREE's tools to time a model. */
static bool lacks_runner_for_default_check(Plan *plan, Run *run)
{
    if (!may_only_time(run) || !reference_onnx_model(plan, run))
        return false;
    g_autoptr(GError) lack = NULL;
    run->runner = run->machine->find_tool(plan, run->machine, run, IREE_RUN, &lack);
    if (lack)
        run->unchecked = plan_string(plan, "%s", lack->message);
    return lack != NULL;
}

bool module_plan(Plan *plan, Run *run, GError **error)
{
    Machine *machine = run->machine;
    bool is_timed = machine->can & CAN_TIME;
    if (run->options.times_dispatches && run->options.is_traced)
        return fail_syntax(error, "--tracy traces one process; leave out --dispatches");
    if (run->options.times_dispatches && !play_was_ruled_out(plan))
        play_plan_own_pass(plan, run);
    if (!is_timed && !arg_given(run->args, "device") && !run->options.threads)
        run->options.device = DEVICE_SYNC; /* with which IREE counts its memory truly */
    if (is_timed && !find_benchmark(plan, run, error))
        return false;
    if (lacks_runner_for_default_check(plan, run))
        return true;
    if (!reference_plan(plan, run, error))
        return false;
    if (!needs_outputs(run))
        run->runner = NULL;
    else if (!run->runner)
        run->runner = machine->find_tool(plan, machine, run, IREE_RUN, error);
    return run->runner || !needs_outputs(run);
}

bool module_go_on_without_runner(Plan *plan, Run *run)
{
    if (!run->reference || !may_only_time(run) || !runtime_is_on_path(run->runner))
        return false;
    run->unchecked = plan_string(
        plan, "%s has no " IREE_RUN " on its PATH; install it, or set `runtime` in its config",
        run->machine->name);
    run->reference = NULL;
    g_ptr_array_remove_index(run->commands, 0);
    return true;
}

static RunFile *module_file(Plan *plan, const char *path, const char *name)
{
    g_autofree char *without_at = g_strdelimit(g_strdup(name), "@", '_');
    return run_file_new(plan, ROLE_MODULE, path, without_at);
}

/* IREE pins its workers by itself, wherever the process is. It starts one on each CPU that it is
 * given, whatever the limit. */
static void add_workers(Plan *plan, const RunOptions *options, Command *command)
{
    g_autoptr(List) ids = list_of(options->cpu_ids);
    if (options->threads && ids->len > (guint)options->threads)
        g_ptr_array_set_size(ids, options->threads);
    g_autofree char *joined = list_join(ids, ",");
    if (ids->len)
        command_add(command, WORDS(plan_string(plan, "--task_topology_cpu_ids=%s", joined)));
    else if (options->threads)
        command_add(command, WORDS(plan_string(plan, "--task_topology_max_group_count=%d",
                                               options->threads)));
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
    command_add(command, WORDS(plan_string(plan, "--device=%s", run->options.device)));
    if (streq(run->options.device, DEVICE_TASK))
        add_workers(plan, &run->options, command);
    command_add_file(command, "--module=", module);
    return command;
}

static void add_call(Plan *plan, const Run *run, Command *command)
{
    const GPtrArray *flags = call_flags(plan, run, command->written);
    FOR_EACH (const CallFlag, flag, flags) {
        if (!flag->file) {
            command_add(command, WORDS(flag->text));
            continue;
        }
        g_autofree char *base = g_path_get_basename(flag->file);
        const char *name = plan_string(plan, "input%u/%s", flag_index, base);
        command_add_file(command, flag->text, run_file_new(plan, ROLE_INPUT, flag->file, name));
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

static Command *outputs_command(Plan *plan, const Run *run, RunFile *module)
{
    Command *command = tool_command(plan, run, run->runner, PURPOSE_OUTPUTS, module);
    command->written = outputs_file_names(plan, run->call);
    add_call(plan, run, command);
    return command;
}

/* On a console the timings are rows, so that whoever has only the log can read and import them. */
static Command *timing_command(Plan *plan, const Run *run, RunFile *module)
{
    Command *command = tool_command(plan, run, run->benchmark, PURPOSE_TIMING, module);
    command->is_captured = !(run->machine->can & HAS_CONSOLE);
    command->is_traced = run->options.is_traced;
    add_call(plan, run, command);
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
    if (!call_find(plan, run, error))
        return false;
    RunFile *module = module_file(plan, run->file, run->artifact);
    run->commands = plan_own(plan, g_ptr_array_new(), g_ptr_array_unref);
    if (needs_outputs(run))
        g_ptr_array_add(run->commands, outputs_command(plan, run, module));
    if (run->benchmark)
        g_ptr_array_add(run->commands, timing_command(plan, run, module));
    if (run->play)
        g_ptr_array_add(run->commands, play_command(plan, run));
    else if (run->benchmark && run->options.times_dispatches)
        list_dispatch_commands(plan, run);
    return true;
}

const Command *module_preview(Plan *plan, Run *run, GError **error)
{
    if (!call_find(plan, run, error))
        return NULL;
    RunFile *module = module_file(plan, run->path, run->artifact);
    return run->benchmark ? timing_command(plan, run, module) : outputs_command(plan, run, module);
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
    result_set_text(&result->profile, PROFILE_SEPARATE);
    if (!result->dispatches->len)
        step_log(step, "# no dispatch was measured: " ONLY_STATIC);
    else if (sources->len > benchmarks)
        step_log(step, "# %u of %u dispatches were not measured, and may be hotter: " ONLY_STATIC,
                 sources->len - benchmarks, sources->len);
}
