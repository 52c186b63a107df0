#include "recipes/run/publish.h"

#include "recipes/results/publish.h"
#include "recipes/run/call.h"
#include "recipes/run/play.h"
#include "recipes/run/runtime.h"
#include "recipes/run/variant.h"

/* Exporters call every network `model`, so its directory tells which this is. */
const char *run_model_name(Plan *plan, const Run *run)
{
    if (arg_given(run->args, "name"))
        return arg_text(run->args, "name");
    if (run->compilation && g_regex_match_simple("^model($|[._])", run->model, 0, 0))
        return plan_string(plan, "%s@%s", run->model, run->compilation->model.family);
    return run->model;
}

static void add_compilation(Result *result, const Job *job, const Run *run)
{
    const char *source = run->compilation->model.source;
    if (!result->flags)
        result->flags = list_of(list_words(run->compilation->flags));
    result_fill_text(&result->compiler, run->compiler);
    result_set_text(&result->source, workspace_short_path(job->ws, source));
    result_set_text(&result->model_sha256, record_input_hash(&job->record, source));
}

static void add_call(Result *result, const Run *run)
{
    if (run->call->function && !result->shapes)
        result->shapes = arguments_shapes(run->call->arguments);
    result->made_up_inputs = call_has_made_up_inputs(run->call);
    if (!play_is_whole_run(run))
        result_set_text(&result->device, run->options.device);
    if (!play_is_whole_run(run) && run->options.threads)
        result->threads = run->options.threads;
}

static void quote(Json **field, Json *part_of_record)
{
    if (!part_of_record)
        return;
    json_decref(*field);
    *field = json_copy(part_of_record);
}

/* A program brings its own run-time. */
void run_add_settings(const Workspace *ws, const Run *run, Result *result)
{
    const char *runtime = runtime_named(run->args, run->backend->config);
    if (runtime && !run->is_program && !play_is_whole_run(run))
        result_set_text(&result->settings.runtime, workspace_short_path(ws, runtime));
    result_set_text(&result->settings.wrapper, json_get_text(run->backend->config, "wrapper"));
}

bool run_publish(Step *step, const Run *run, Result *result, GError **error)
{
    const Job *job = step->plan->job;
    result_fill_text(&result->backend, run->backend->name);
    result_fill_text(&result->target, run->target);
    result_fill_text(&result->hw, run->hw);
    result_fill_text(&result->label, job->record.label);
    result_fill_text(&result->model, run_model_name(step->plan, run));
    result_fill_text(&result->artifact_sha256, run->artifact_hash);
    g_autofree char *variant = variant_of(step->plan, run, result);
    result_fill_text(&result->variant, variant);
    quote(&result->inputs, record_inputs_json(&job->record));
    quote(&result->tools, record_tools_json(&job->record));
    if (run->file)
        result->module_size = file_size_or_zero(run->file);
    if (run->call)
        add_call(result, run);
    if (run->compilation)
        add_compilation(result, job, run);
    return result_publish(step, result, error);
}

void result_name_as_reported(Result *result, const char *model)
{
    result_set_text(&result->model, result->reported_model ? result->reported_model : model);
    result_set_text(&result->variant,
                    result->reported_variant ? result->reported_variant : "default");
    result_set_text(&result->reported_model, NULL);
    result_set_text(&result->reported_variant, NULL);
}

bool workload_publish(Step *step, const Backend *backend, Result *result, GError **error)
{
    result_set_text(&result->backend, backend->name);
    result_set_text(&result->target, backend_target(backend));
    result_set_text(&result->label, step->plan->job->record.label);
    result_name_as_reported(result, "workload");
    return result_publish(step, result, error);
}
