/* What a run's result says was run: its model, its variant and their origin. */
#include "core/base/text.h"
#include "core/hash/hash.h"
#include "core/plan/step.h"
#include "core/runner/submit.h"
#include "recipes/results/provenance.h"
#include "recipes/results/results.h"
#include "recipes/run/benchmark.h"
#include "recipes/run/run.h"

#define LONGEST_CONDITION 80

static void add_condition(List *parts, const char *name, Words values)
{
    g_autofree char *words = text_join_words(values);
    g_autofree char *shown = text_one_line(words, LONGEST_CONDITION);
    Hash hash = hash_text(words);
    if (*words)
        list_addf(parts, "%s=%s%.*s", name, shown, streq(shown, words) ? 0 : 8, hash.hex);
}

static void add_compiled(List *parts, const Args *args, const char *hw)
{
    g_autofree char *compiled = compilation_variant(args, hw);
    if (!streq(compiled, "default") && !list_has(parts, compiled))
        list_add(parts, compiled);
}

/* The builds of a module or a program all have one name, so their origin tells them apart. */
static void add_origin(List *parts, const Plan *plan, const Run *run, const Json *result)
{
    const char *own = json_get_text(result, "artifact_sha256"); /* if the job ran several */
    g_autoptr(Job) maker = provenance_find_compile(
        plan->ws, run->target, own ? own : run_artifact_hash(plan, run->artifact));
    g_autoptr(Args) made = maker ? job_args(maker, NULL) : NULL;
    g_autofree char *directory = g_path_get_dirname(run->source);
    const char *place = workspace_original_path(plan->ws, directory);
    if (made)
        add_compiled(parts, made, arg_text(made, "hw"));
    else if (run->is_program && !streq(run->model, run->artifact)) /* x.rvv and x.scalar */
        add_condition(parts, "from", WORDS(workspace_original_path(plan->ws, run->source)));
    else if (!streq(place, "."))
        add_condition(parts, "from", WORDS(place));
}

/* A label or --hw that was given for several files tells none of them apart. */
static bool has_own_name(const Plan *plan, const Run *run)
{
    if ((!run->hw && !arg_given(run->args, "label")) ||
        g_strv_length((GStrv)arg_words(plan->args, "model")) > 1)
        return false;
    g_autoptr(Job) parent = job_load(plan->ws, json_get_int(plan->job->record, "parent"), NULL);
    g_autoptr(Args) shared = parent ? job_args(parent, NULL) : NULL;
    return !shared || !streq(arg_text(shared, "label"), arg_text(run->args, "label")) ||
           !streq(arg_text(shared, "hw"), run->hw);
}

static void add_inputs(List *parts, const Args *args)
{
    g_autoptr(List) inputs = list_new();
    FOR_EACH_WORD (input, arg_words(args, "input")) {
        const char *path = benchmark_input_file(input);
        list_addf(inputs, "%.*s%s", path ? (int)(path - input) : 0, input,
                  path ? workspace_original_path(args->ws, path) : input);
    }
    add_condition(parts, "input", list_words(inputs));
}

/* Reports show one result for each variant, so it names all that changes a timing. */
static char *variant_of(const Plan *plan, const Run *run, const Json *result)
{
    g_autoptr(List) parts = list_new();
    g_autoptr(List) files = list_new();
    if (!run->compilation && !has_own_name(plan, run))
        add_origin(parts, plan, run, result);
    add_compiled(parts, run->args, run->hw);
    FOR_EACH_WORD (key, WORDS("runtime", "wrapper"))
        add_condition(parts, key, WORDS(json_get_text(json_object_get(result, "settings"), key)));
    FOR_EACH_WORD (option, WORDS("function", "cpus", "env", "wrapper", "arg"))
        add_condition(parts, option, arg_words(run->args, option));
    add_inputs(parts, run->args);
    FOR_EACH_WORD (path, arg_words(run->args, "file"))
        list_add(files, workspace_short_path(plan->ws, path));
    add_condition(parts, "file", list_words(files));
    return parts->len ? list_join(parts, ",") : g_strdup("default");
}

/* Exporters call every network `model`, so its directory tells which this is. */
static const char *model_of(Plan *plan, const Run *run)
{
    return run->compilation && g_regex_match_simple("^model($|[._])", run->model, 0, 0)
               ? plan_string(plan, "%s@%s", run->model, run->compilation->model.family)
               : run->model;
}

/* A job may compile several models. */
static void add_source(Json *result, const Job *job, const Compilation *compilation)
{
    const char *source = compilation->model.source;
    json_object_set_new(result, "flags", json_from_words(list_words(compilation->flags)));
    json_set_text(result, "source", workspace_short_path(job->ws, source));
    json_object_set(result, "model_sha256",
                    json_object_get(json_object_get(job->record, "inputs"), source));
}

Json *run_settings(const Workspace *ws, const Run *run)
{
    const Json *config = run->backend->config;
    const char *runtime = run->is_program ? NULL : json_get_text(config, "runtime");
    return json_pack("{ss* ss*}", "runtime", runtime ? workspace_short_path(ws, runtime) : NULL,
                     "wrapper", json_get_text(config, "wrapper"));
}

bool run_publish(Step *step, const Run *run, Json *result, GError **error)
{
    const Job *job = step->plan->job;
    g_autofree char *variant = variant_of(step->plan, run, result);
    g_autoptr(Json) whole =
        json_pack("{ss ss so so so so so}", "backend", run->backend->name, "target", run->target,
                  "hw", json_text(run->hw), "label", json_text(job_text(job, "label")), "model",
                  json_text(model_of(step->plan, run)), "variant", json_text(variant),
                  "artifact_sha256", json_text(run_artifact_hash(step->plan, run->artifact)));
    json_object_update(whole, result);
    FOR_EACH_WORD (key, WORDS("inputs", "tools"))
        json_object_set(whole, key, json_object_get(job->record, key));
    if (run->compilation)
        add_source(whole, job, run->compilation);
    return result_publish(step, whole, error);
}
