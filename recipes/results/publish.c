#include "core/base/text.h"
#include "core/plan/step.h"
#include "recipes/results/index.h"
#include "recipes/results/provenance.h"
#include "recipes/results/results.h"
#include "recipes/results/statistics.h"

#include <stdio.h>

/* ID.json, then ID-2.json and so on. After a retry, ID.json goes to the newest attempt. */
static char *choose_path(Step *step)
{
    const Job *job = step->plan->job;
    size_t earlier = json_array_size(json_object_get(job->record, "results"));
    g_autofree char *first = g_strdup_printf(JOB_ID RESULT_SUFFIX, job->id);
    g_autofree char *next = g_strdup_printf(JOB_ID "-%zu" RESULT_SUFFIX, job->id, earlier + 1);
    g_autofree char *first_path = results_path(job->ws, first);
    g_autofree char *next_path = results_path(job->ws, next);
    bool is_retry = earlier && !json_get_text(json_object_get(job->record, "facts"), "result");
    step_record_item(step, "results", json_text(earlier ? next : first));
    if (!earlier || (is_retry && rename(first_path, next_path) == 0))
        return g_steal_pointer(&first_path);
    return g_steal_pointer(&next_path);
}

/* A result that was copied in from another workspace may have taken the name. */
static bool make_room(const char *path, GError **error)
{
    g_autofree char *directory = g_path_get_dirname(path);
    g_autofree char *aside =
        g_strdup_printf("%s/copied-%08x-%s", directory, g_random_int(), strrchr(path, '/') + 1);
    return rename(path, aside) == 0 || errno == ENOENT ||
           fail_errno(error, "cannot move %s aside", path);
}

static void summarise(Step *step, const Json *measurement, bool is_first)
{
    double mean = json_number_value(json_object_get(measurement, "mean"));
    Scale scale = scale_for(mean, json_get_text(measurement, "unit"));
    g_autofree char *shown = scale_show(scale, mean);
    g_autofree char *summary =
        g_strjoin(" ", json_get_text(measurement, "name"), shown, scale.unit, NULL);
    step_log(step, "%s", summary);
    if (is_first)
        step_fact(step, "summary", summary);
}

/* Reports tell runs apart by their variant alone, whoever made the result. */
static void add_label_to_variant(Json *result)
{
    const char *label = json_get_text(result, "label"), *variant = json_get_text(result, "variant");
    bool is_plain = !variant || streq(variant, "default");
    g_autofree char *parts = g_strconcat(",", is_plain ? "" : variant, ",", NULL);
    g_autofree char *part = g_strconcat(",", label, ",", NULL);
    g_autofree char *both = is_plain ? g_strdup(label) : g_strconcat(variant, ",", label, NULL);
    if (label && !strstr(parts, part))
        json_set_text(result, "variant", both);
}

char *result_store(Step *step, Json *result, GError **error)
{
    const Job *job = step->plan->job;
    g_autofree char *path = choose_path(step);
    g_autofree char *now = text_time(g_get_real_time());
    g_autoptr(Json) whole = json_pack("{sI ss}", "job", (json_int_t)job->id, "time", now);
    json_object_update(whole, result);
    add_label_to_variant(whole);
    provenance_add(whole, job, step->plan->args);
    if (!make_room(path, error) || !json_write_file(path, whole, JSON_INDENT(2), error))
        return NULL;
    result_index_add(job->ws, path);
    step_fact(step, "result", path);
    const char *name = strrchr(path, '/') + 1;
    return g_strndup(name, strlen(name) - strlen(RESULT_SUFFIX));
}

bool result_publish(Step *step, Json *result, GError **error)
{
    g_autofree char *id = result_store(step, result, error);
    const Json *measurements = id ? json_object_get(result, "measurements") : NULL;
    for (size_t i = 0; i < json_array_size(measurements); i++)
        summarise(step, json_array_get(measurements, i), i == 0);
    return id != NULL;
}
