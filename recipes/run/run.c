#include "recipes/run/run.h"

#include "core/base/text.h"
#include "core/plan/step.h"
#include "core/store/objects.h"
#include "recipes/run/benchmark.h"
#include "targets/target.h"

#include <elf.h>

#define MOST_REPETITIONS 10000
#define MODULE_REPETITIONS 5
#define FIRST_LINE_LIMIT 256
#define NOT_COMPILED \
    "is for compiling, and a .vmfb or a program runs as it is; name the model's source"

/* A program looks for it under the name that was typed. */
static char *find_file(const Args *args, const char *path, GError **error)
{
    return workspace_find_link(args->ws, args->cwd, path, error);
}

const Option run_options[] = {
    {"target", OPTION_TEXT, .value = "TARGET",
     .help = "compile for this instead of the backend's own"},
    {"function", OPTION_TEXT, .value = "NAME", .help = "what to measure, if the model has several"},
    {"input", OPTION_TEXT, REPEATED, "1x10xf32=1|FILE.npy",
     "each argument; else ones, with 1 for a dynamic dimension", .make_real = benchmark_find_input},
    {"repetitions", OPTION_INT, .value = "N",
     .help = "how many samples to take; else 5 of a model, and 1 of a program"},
    {"min-time", OPTION_DURATION, .value = "SECONDS",
     .help = "how long each sample repeats the function", .fallback = "0.1"},
    {"arg", OPTION_TEXT, REPEATED | TRAILING, "WORD",
     "an argument for a program, as is each word after --"},
    {"file", OPTION_INPUT, REPEATED, "PATH",
     "a file or directory that a program finds in its own directory", .make_real = find_file},
    {"env", OPTION_TEXT, REPEATED, "KEY=VALUE", "a variable for what runs"},
    {"cpus", OPTION_TEXT, .value = "0-3,6", .help = "run on these CPUs only"},
    {"wrapper", OPTION_TEXT, .value = "'perf stat'", .help = "words to put before the command"},
    {"check", OPTION_SWITCH,
     .help = "fail unless the outputs are those of a plain build on this machine"},
    {"tolerance", OPTION_TEXT, .value = "X",
     .help = "for --check, a float may be off by X times (1 + its size)", .fallback = "0.0001"},
    {"reference", OPTION_INPUT, .value = "MODEL.mlir",
     .help = "for --check, the source of a .vmfb that has none beside it"},
    {"dispatches", OPTION_FLAG, .help = "also measure each dispatch, and list the hottest first"},
    {0},
};

static bool keep_input(Step *step, GError **error)
{
    const Run *run = step->data;
    Hash hash;
    if (!artifact_add_file(step, run->artifact, run->source, false, &hash, error))
        return false;
    step_record(step, "inputs", run->source, json_text(hash.hex));
    return true;
}

static bool plan_compilation(Plan *plan, Run *run, GError **error)
{
    Args *args = plan_own(plan, args_copy(run->args), (GDestroyNotify)args_free);
    if (arg_flag(args, "dispatches"))
        arg_set(args, "build-benchmarks", "true");
    if (!(run->compilation = compilation_plan(plan, args, run->target, error)))
        return false;
    run->artifact = run->compilation->result;
    run->path = plan_string(plan, "%s/%s", run->compilation->directory, run->artifact);
    run->model = run->compilation->model.stem;
    run->hw = run->compilation->hw;
    return true;
}

static bool is_program(const GString *start)
{
    return start && (g_str_has_prefix(start->str, ELFMAG) || g_str_has_prefix(start->str, "#!"));
}

static bool is_ready_made(const char *path, const GString *start)
{
    return is_program(start) || g_str_has_suffix(path, ".vmfb");
}

static bool check_ready_made(const Run *run, const GString *start, GError **error)
{
    if (!start || !start->len)
        return fail(error, start ? EINVAL : ENOENT, "%s %s; name a model, a .vmfb or a program",
                    run->source, start ? "is empty" : "does not exist");
    if (g_str_has_prefix(start->str, "#!") && start->str[strcspn(start->str, "\r\n")] == '\r')
        return fail(error, ENOEXEC,
                    "%s has CRLF line ends, with which Linux runs no script; save it with LF",
                    run->source);
    return run_refuse(run,
                      WORDS("iree-compile-arg", "quantized", "output-dir", "reuse-imported-mlir",
                            "dump-artifacts", "dump-phases", "dump-compilation-phases-to",
                            "dump-graph", "build-benchmarks"),
                      NOT_COMPILED, error);
}

static bool plan_artifact(Plan *plan, Run *run, GError **error)
{
    g_autoptr(GString) start = file_read_start(run->source, FIRST_LINE_LIMIT, NULL);
    if (!is_ready_made(run->source, start))
        return plan_compilation(plan, run, error);
    run->is_program = is_program(start);
    if (!check_ready_made(run, start, error))
        return false;
    run->artifact = plan_own(plan, g_path_get_basename(run->source), g_free);
    run->path = run->source;
    run->model = model_name(plan, run->source, false).stem;
    run->hw = arg_text(run->args, "hw");
    plan_call(plan, "read", keep_input, run)->flags = STEP_PREPARES;
    return true;
}

static const char *choose_target(const Backend *backend, const Args *args, GError **error)
{
    const char *target =
        arg_given(args, "target") ? arg_text(args, "target") : backend_target(backend);
    if (!target)
        fail(error, EINVAL,
             "%s has no target; set merlin.target in its recipe or `target` in its config, or "
             "give --target",
             backend->name);
    return target;
}

Run *run_prepare(Plan *plan, const Backend *backend, const Args *args, GError **error)
{
    Run *run = plan_new0(plan, Run);
    *run = (Run){backend, args, .source = arg_text(args, "model")};
    if (run_repetitions(run) < 1 || run_repetitions(run) > MOST_REPETITIONS) {
        fail_syntax(error, "--repetitions takes 1 to %d", MOST_REPETITIONS);
        return NULL;
    }
    return (run->target = choose_target(backend, args, error)) && plan_artifact(plan, run, error)
               ? run
               : NULL;
}

/* A sweep would run one file again and again, and name each result as if it were another build. */
static bool check_sweep(const Args *args, GError **error)
{
    const char *hw = arg_text(args, "hw");
    const char *what = arg_given(args, "sweep")                      ? "--sweep"
                       : hw && (strchr(hw, ',') || streq(hw, "all")) ? "a list in --hw"
                                                                     : NULL;
    FOR_EACH_WORD (path, what ? arg_words(args, "model") : NULL) {
        g_autoptr(GString) start = file_read_start(path, SELFMAG, NULL);
        if (is_ready_made(path, start))
            return fail_syntax(error, "%s " NOT_COMPILED, what);
    }
    return true;
}

static bool check_target(const Args *args, GError **error)
{
    const char *name = arg_text(args, "target");
    g_autoptr(GString) text = name ? catalog_read(&target_catalog, args->ws, name, error) : NULL;
    return !name || text;
}

bool run_check_request(const Args *args, GError **error)
{
    return check_target(args, error) && check_sweep(args, error);
}

bool run_plan(Plan *plan, const Backend *backend, GError **error)
{
    const char *target = choose_target(backend, plan->args, error);
    if (!target || !run_check_request(plan->args, error) ||
        !sweep_plan(plan, plan->args, target, error))
        return false;
    if (plan->children->len)
        return true;
    const Run *run = run_prepare(plan, backend, plan->args, error);
    return run && backend->kind->plan_run(plan, run, error);
}

bool run_refuse(const Run *run, Words options, const char *why, GError **error)
{
    FOR_EACH_WORD (option, options)
        if (arg_given(run->args, option) && !streq(arg_text(run->args, option), "false"))
            return fail_syntax(error, "--%s %s", option, why);
    return true;
}

int run_repetitions(const Run *run)
{
    if (arg_given(run->args, "repetitions"))
        return (int)arg_int(run->args, "repetitions");
    return run->is_program ? 1 : MODULE_REPETITIONS;
}

const char *run_artifact_hash(const Plan *plan, const char *name)
{
    return plan->mode == PLAN_JOB
               ? json_get_text(json_object_get(plan->job->record, "outputs"), name)
               : NULL;
}

Json *measurement_json(const char *name, const char *unit, Json *samples)
{
    double sum = 0;
    for (size_t i = 0; i < json_array_size(samples); i++)
        sum += json_number_value(json_array_get(samples, i));
    return json_pack("{so ss sf sO}", "name", json_text(name), "unit", unit, "mean",
                     sum / (double)json_array_size(samples), "samples", samples);
}

void samples_add(Json *samples, const char *name, double nanoseconds)
{
    if (!json_object_get(samples, name))
        json_object_set_new(samples, name, json_array());
    json_array_append_new(json_object_get(samples, name), json_real(nanoseconds));
}

Json *samples_to_measurements(Json *samples)
{
    Json *measurements = json_array(), *own = NULL;
    const char *name = NULL;
    json_object_foreach (samples, name, own)
        json_array_append_new(measurements, measurement_json(name, "ns", own));
    return measurements;
}
