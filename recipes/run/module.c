/* A trial of a compiled model. */
#include "core/store/cache.h"
#include "core/store/objects.h"
#include "recipes/run/benchmark.h"
#include "recipes/run/outputs.h"
#include "recipes/run/private.h"

#define DISPATCH_MODULES "benchmarks/vmfb"
#define DISPATCH_SOURCES "sources"
#define ONLY_STATIC "IREE makes benchmarks only of those whose shapes are static"
#define QUICK_SIZE (4 << 20)

/* Where reading the source takes no time, a wrong call is refused before there is a job. */
static bool check_call(Plan *plan, const Run *run, GError **error)
{
    g_autofree char *source = benchmark_source(plan, run);
    bool is_quick = plan->mode != PLAN_JOB && !arg_given(run->args, "after") &&
                    !arg_flag(run->args, "reuse-imported-mlir");
    struct stat info;
    FOR_EACH_WORD (path, WORDS(run->source, source))
        is_quick &= stat(path, &info) != 0 || info.st_size <= QUICK_SIZE;
    g_autoptr(List) call = is_quick ? benchmark_call(plan, run, error) : NULL;
    return !is_quick || call;
}

bool module_plan(Plan *plan, Trial *trial, GError **error)
{
    const Run *run = trial->run;
    const Site *site = trial->site;
    bool checks = arg_given(run->args, "check") ? arg_flag(run->args, "check") : site->is_emulated;
    if (!run_refuse(run, WORDS("arg", "file"), "is for programs; a model takes --input", error) ||
        (!checks &&
         !run_refuse(run, WORDS("tolerance"), "compares nothing by itself; add --check", error)) ||
        (!run->compilation &&
         !run_refuse(run, WORDS("dispatches"), "needs the model's source, not a .vmfb", error)) ||
        !benchmark_add_inputs(run->args, plan_list(plan), error) || !check_call(plan, run, error))
        return false;
    if (!site->is_emulated &&
        !(trial->benchmark = runtime_find(plan, site, run, IREE_BENCHMARK, error)))
        return false;
    if ((checks || site->is_emulated) &&
        !(trial->runner = runtime_find(plan, site, run, IREE_RUN, error)))
        return false;
    return !checks || check_plan(plan, trial, error);
}

/* IREE pins its workers by itself, wherever the process is. */
static List *begin_command(const Trial *trial, const char *tool, const char *module)
{
    List *argv = list_of(WORDS(tool, BENCHMARK_DEVICE));
    g_autofree char *cpus = list_join(trial->cpus, ",");
    if (*cpus)
        list_addf(argv, "--task_topology_cpu_ids=%s", cpus);
    list_addf(argv, "--module=%s", module);
    return argv;
}

List *module_preview(Plan *plan, const Trial *trial, GError **error)
{
    g_autoptr(List) call = benchmark_call(plan, trial->run, error);
    if (!call)
        return NULL;
    const Tool *tool = trial->benchmark ? trial->benchmark : trial->runner;
    List *argv = begin_command(trial, tool->path, trial->run->path);
    list_add_all(argv, list_words(call));
    if (trial->benchmark)
        benchmark_add_timing(trial->run, argv);
    return argv;
}

/* A source may be hundreds of megabytes, so the call that was read from it is kept. */
Words module_call(Plan *plan, Trial *trial, GError **error)
{
    const Run *run = trial->run;
    g_autofree char *source = benchmark_source(plan, run);
    g_autoptr(GString) about = g_string_new("call ");
    Hash of_source = {0};
    if (file_exists(source) && !hash_file(source, &of_source, error))
        return NULL;
    const char *function = arg_text(run->args, "function");
    g_string_append_printf(about, "%s %s %s", run_artifact_hash(plan, run->artifact), of_source.hex,
                           function ? function : "");
    Hash key = hash_text(about->str);
    bool is_made_up = !arg_given(run->args, "input");
    g_autofree char *note = is_made_up ? cache_recall_note(plan->ws, &key) : NULL;
    g_autoptr(Json) known = note ? json_loads(note, 0, NULL) : NULL;
    List *call = known ? json_to_list(known) : benchmark_call(plan, run, error);
    if (call && is_made_up && !known) {
        g_autoptr(Json) flags = json_from_words(list_words(call));
        cache_keep_note(plan->ws, &key, plan_own(plan, json_dumps(flags, 0), free));
    }
    return call ? list_words(plan_own(plan, call, (GDestroyNotify)g_ptr_array_unref)) : NULL;
}

/* IREE takes an @ in a module's path for the start of its parameters. */
static const char *place_artifact(Step *step, Site *site, const char *name, GError **error)
{
    g_autofree char *path = artifact_path(step->plan->job, name);
    g_autofree char *plain = g_strdelimit(g_strdup(name), "@", '_');
    const char *placed = site->kind->place(site, step, path, plain, false, error);
    return placed && strchr(placed, '@') ? site->kind->place(site, step, path, plain, true, error)
                                         : placed;
}

/* The flags of the call, with each file that they name at its place on the site. */
static List *place_call(Step *step, Trial *trial, Words call, GError **error)
{
    g_autoptr(List) flags = list_new();
    FOR_EACH_WORD (flag, call) {
        const char *path = g_str_has_prefix(flag, "--input=") ? benchmark_input_file(flag) : NULL;
        g_autofree char *base = path ? g_path_get_basename(path) : NULL;
        const char *placed = "";
        Hash hash;
        if (path && (!hash_file(path, &hash, error) ||
                     !(placed = trial->site->kind->place(
                           trial->site, step, path,
                           plan_string(step->plan, "input%u/%s", flags->len, base), false, error))))
            return NULL;
        if (path)
            step_record(step, "inputs", path, json_text(hash.hex));
        list_addf(flags, "%.*s%s", path ? (int)(path - flag) : (int)strlen(flag), flag, placed);
    }
    return call ? g_steal_pointer(&flags) : NULL;
}

static bool run_once(Step *step, Trial *trial, const char *module, Words call, GError **error)
{
    g_autoptr(List) varied = place_call(step, trial, trial->varied_call, error);
    const char *tool = varied || !trial->varied_call
                           ? runtime_deploy(trial->site, step, trial->runner, error)
                           : NULL;
    if (!tool)
        return false;
    g_autoptr(List) argv = begin_command(trial, tool, module);
    g_autoptr(GString) printed = g_string_new(NULL);
    list_add_all(argv, varied ? list_words(varied) : call);
    list_add(argv, OUTPUTS_IN_FULL);
    if (!trial_call(step, trial, &(Call){{list_words(argv), .out = printed}, IREE_RUN}, error) ||
        !artifact_add_text(step, "outputs.txt", printed->str, error))
        return false;
    if (trial->expected)
        check_judge(step, trial, printed->str);
    return true;
}

/* With a `call` it is the whole model, and otherwise a dispatch. */
static Json *time_module(Step *step, Trial *trial, Words paths, Words call, GError **error)
{
    g_autoptr(List) argv = begin_command(trial, paths[0], paths[1]);
    g_autoptr(GString) printed = g_string_new(NULL);
    list_add_all(argv, call);
    benchmark_add_timing(trial->run, argv);
    Call timing = {{list_words(argv), .out = printed}, IREE_BENCHMARK};
    return (call ? trial_call_traced : trial_call)(step, trial, &timing, error)
               ? benchmark_read(printed->str, error)
               : NULL;
}

/* A benchmark's name has that of its executable twice, with the target in between. That begins with
 * a function's, which stays unless it is the one that was measured. */
static void shorten_name(Json *measurement, const char *function)
{
    g_autofree char *own = g_regex_escape_string(function, -1);
    g_autofree char *pattern =
        g_strdup_printf("^(.+?_\\d+_).*?_(?=\\1)(%s(.async)?_(?=dispatch_))?", own);
    g_autoptr(GRegex) start = g_regex_new(pattern, 0, 0, NULL);
    g_autofree char *name =
        g_regex_replace_literal(start, json_get_text(measurement, "name"), -1, 0, "", 0, NULL);
    json_set_text(measurement, "name", name);
}

static void note_unmeasured(Step *step, guint benchmarks, const Json *dispatches)
{
    g_autofree char *directory = artifact_path(step->plan->job, DISPATCH_SOURCES);
    g_autoptr(List) sources = directory_list(directory, ".mlir");
    if (!json_array_size(dispatches))
        step_log(step, "# no dispatch was measured: " ONLY_STATIC);
    else if (sources->len > benchmarks)
        step_log(step, "# %u of %u dispatches were not measured, and may be hotter: " ONLY_STATIC,
                 sources->len - benchmarks, sources->len);
}

static bool time_dispatches(Step *step, Trial *trial, const char *tool, GError **error)
{
    g_autofree char *directory = artifact_path(step->plan->job, DISPATCH_MODULES);
    g_autoptr(List) names = directory_list(directory, "");
    const Json *whole = json_array_get(json_object_get(trial->result, "measurements"), 0);
    Json *dispatches = json_array();
    json_object_set_new(trial->result, "dispatches", dispatches);
    FOR_EACH (const char, name, names) {
        step_progress(step, "dispatch %u of %u", name_index + 1, names->len);
        const char *module = place_artifact(
            step, trial->site, plan_string(step->plan, DISPATCH_MODULES "/%s", name), error);
        g_autoptr(GError) cause = NULL;
        g_autoptr(Json) found =
            module ? time_module(step, trial, WORDS(tool, module), NULL, &cause) : NULL;
        if (!module || (!found && !g_error_matches(cause, FAILURE, ENODATA)))
            return module && fail_with(error, &cause);
        for (size_t i = 0; i < json_array_size(found); i++)
            shorten_name(json_array_get(found, i), json_get_text(whole, "name"));
        json_array_extend(dispatches, found);
    }
    note_unmeasured(step, names->len, dispatches);
    return true;
}

bool module_try(Step *step, Trial *trial, GError **error)
{
    const Run *run = trial->run;
    g_autoptr(List) call = place_call(step, trial, module_call(step->plan, trial, error), error);
    const char *module = call ? place_artifact(step, trial->site, run->artifact, error) : NULL;
    if (!module || (trial->runner && !run_once(step, trial, module, list_words(call), error)))
        return false;
    if (!trial->benchmark)
        return true;
    const char *tool = runtime_deploy(trial->site, step, trial->benchmark, error);
    Json *found =
        tool ? time_module(step, trial, WORDS(tool, module), list_words(call), error) : NULL;
    if (!found)
        return false;
    json_object_set_new(trial->result, "measurements", found);
    return !arg_flag(run->args, "dispatches") || time_dispatches(step, trial, tool, error);
}
