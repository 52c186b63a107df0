#include "recipes/measure/run.h"

#include "core/base/text.h"
#include "core/run/step.h"
#include "core/store/objects.h"
#include "recipes/results/results.h"

#include <elf.h>

#define MOST_REPETITIONS 10000

const Option run_options[] = {
    {"target", OPTION_TEXT, .value = "TARGET",
     .help = "compile for this instead of the backend's own"},
    {"function", OPTION_TEXT, .value = "NAME", .help = "what to measure, if the model has several"},
    {"input", OPTION_TEXT, REPEATED, "1x10xf32=1|@FILE.npy",
     "each argument; else ones, with 1 for a dynamic dimension"},
    {"repetitions", OPTION_INT, .value = "N", .help = "how many samples to take", .fallback = "5"},
    {"min-time", OPTION_DURATION, .value = "SECONDS",
     .help = "how long each sample repeats the function", .fallback = "0.1"},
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

static bool plan_artifact(Plan *plan, Run *run, GError **error)
{
    g_autoptr(GString) start = file_read_start(run->source, SELFMAG, NULL);
    run->is_program = start && streq(start->str, ELFMAG);
    if (run->is_program || g_str_has_suffix(run->source, ".vmfb")) {
        if (!start || !start->len)
            return fail(error, start ? EINVAL : ENOENT, "%s %s; name a model, a .vmfb or a program",
                        run->source, start ? "is empty" : "does not exist");
        run->artifact = plan_own(plan, g_path_get_basename(run->source), g_free);
        run->path = run->source;
        run->model = model_name(plan, run->source, false).stem;
        run->hw = arg_text(plan->args, "hw");
        plan_call(plan, "read", keep_input, run)->flags = STEP_PREPARES;
        return true;
    }
    if (!(run->compilation = compilation_plan(plan, plan->args, run->target, error)))
        return false;
    run->artifact = run->compilation->result;
    run->path = plan_string(plan, "%s/%s", run->compilation->directory, run->artifact);
    run->model = run->compilation->model.stem;
    run->hw = run->compilation->hw;
    return true;
}

bool run_plan(Plan *plan, const Backend *backend, GError **error)
{
    const Args *args = plan->args;
    Run *run = plan_new0(plan, Run);
    *run = (Run){backend,
                 arg_given(args, "target") ? arg_text(args, "target") : backend_target(backend),
                 .source = arg_text(args, "model")};
    if (arg_int(args, "repetitions") < 1 || arg_int(args, "repetitions") > MOST_REPETITIONS)
        return fail_syntax(error, "--repetitions takes 1 to %d", MOST_REPETITIONS);
    if (!run->target)
        return fail(error, EINVAL,
                    "%s has no target; set merlin.target in its recipe or `target` in its config, "
                    "or give --target",
                    backend->name);
    if (!sweep_plan(plan, args, run->target, error))
        return false;
    return plan->children->len ||
           (plan_artifact(plan, run, error) && backend->kind->plan_run(plan, run, error));
}

Json *measurement_new(const char *name, const char *unit, Json *samples)
{
    double sum = 0;
    for (size_t i = 0; i < json_array_size(samples); i++)
        sum += json_number_value(json_array_get(samples, i));
    return json_pack("{so ss sf sO}", "name", json_text(name), "unit", unit, "mean",
                     sum / (double)json_array_size(samples), "samples", samples);
}

bool run_publish(Step *step, const Run *run, Json *result, GError **error)
{
    const Job *job = step->plan->job;
    g_autofree char *variant = compilation_variant(step->plan->args, run->hw);
    g_autoptr(Json) whole =
        json_pack("{ss ss so so so so so}", "backend", run->backend->name, "target", run->target,
                  "hw", json_text(run->hw), "label", json_text(job_text(job, "label")), "model",
                  json_text(run->model), "variant", json_text(variant), "artifact_sha256",
                  json_text(json_get_text(json_object_get(job->record, "outputs"), run->artifact)));
    json_object_update(whole, result);
    FOR_EACH_WORD (key, WORDS("inputs", "tools"))
        json_object_set(whole, key, json_object_get(job->record, key));
    if (run->compilation)
        json_object_set_new(whole, "flags", json_from_words(list_words(run->compilation->flags)));
    return result_publish(step, whole, error);
}
