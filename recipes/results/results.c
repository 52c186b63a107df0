#include "recipes/results/results.h"

#include "core/base/text.h"
#include "core/run/step.h"

#define SUFFIX ".json"

static char *result_path(const Workspace *ws, const char *name)
{
    return path_join(ws->state, "results", name);
}

static char *summarise(const Json *measurement)
{
    double mean = json_number_value(json_object_get(measurement, "mean"));
    const char *name = json_get_text(measurement, "name"),
               *unit = json_get_text(measurement, "unit");
    if (!streq(unit, "ns"))
        return g_strdup_printf("%s %.0f %s", name, mean, unit);
    return g_strdup_printf("%s %.4g %s", name,
                           mean / (mean >= 1e9   ? 1e9
                                   : mean >= 1e6 ? 1e6
                                                 : 1e3),
                           mean >= 1e9   ? "s"
                           : mean >= 1e6 ? "ms"
                                         : "us");
}

bool result_publish(Step *step, Json *result, GError **error)
{
    const Job *job = step->plan->job;
    g_autofree char *name = g_strdup_printf(JOB_ID SUFFIX, job->id);
    g_autofree char *path = result_path(job->ws, name);
    g_autofree char *now = text_time(g_get_real_time());
    g_autoptr(Json) whole = json_pack("{sI ss}", "job", (json_int_t)job->id, "time", now);
    json_object_update(whole, result);
    step_record_item(step, "results", json_text(name));
    if (!json_write_file(path, whole, JSON_INDENT(2) | JSON_REAL_PRECISION(12), error))
        return false;
    const Json *measurements = json_object_get(whole, "measurements");
    for (size_t i = 0; i < json_array_size(measurements); i++) {
        g_autofree char *summary = summarise(json_array_get(measurements, i));
        step_log(step, "%s", summary);
        if (!i)
            step_fact(step, "summary", summary);
    }
    step_fact(step, "result", path);
    return true;
}

static List *result_sources(const Args *args)
{
    List *sources = list_new();
    g_ptr_array_add(sources, result_path(args->ws, NULL));
    return sources;
}

static List *list_results(const Args *args)
{
    g_autofree char *directory = result_path(args->ws, NULL);
    return directory_list(directory, "");
}

static bool has_result(const Args *args, const char *name)
{
    g_autofree char *path = result_path(args->ws, name);
    return file_exists(path);
}

static char *result_file(const Args *args)
{
    return result_path(args->ws, arg_text(args, "result"));
}

static const View views[] = {
    {"results", "Nothing but results, so that a watcher sees only those"},
    {"results/{result}", "ID.json: what that job measured, and what produced it",
     .file = result_file},
    {0},
};

static const Collection collections[] = {
    {"result", list_results, has_result, .sources = result_sources, .mirrors = true}, {0}};

const Subject results_subject = {NULL, views, collections};
