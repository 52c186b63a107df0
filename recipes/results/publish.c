#include "recipes/results/publish.h"

#include "core/base/text.h"
#include "core/plan/step.h"
#include "core/store/objects.h"
#include "recipes/results/index.h"
#include "recipes/results/inferred.h"
#include "recipes/results/provenance.h"
#include "recipes/results/shapes.h"
#include "recipes/results/statistics.h"

#include <stdio.h>

/* ID.json, then ID-2.json and so on. After a retry, ID.json goes to the newest attempt. */
static char *choose_path(Step *step)
{
    const Job *job = step->plan->job;
    guint earlier = job->record.results ? g_strv_length((GStrv)job->record.results) : 0;
    g_autofree char *first = g_strdup_printf(JOB_ID RESULT_SUFFIX, job->id);
    g_autofree char *next = g_strdup_printf(JOB_ID "-%u" RESULT_SUFFIX, job->id, earlier + 1);
    g_autofree char *first_path = results_path(job->ws, first);
    g_autofree char *next_path = results_path(job->ws, next);
    bool is_retry = earlier && !record_fact(&job->record, "result");
    step_record_result(step, earlier ? next : first);
    if (!earlier || (is_retry && rename(first_path, next_path) == 0))
        return g_steal_pointer(&first_path);
    return g_steal_pointer(&next_path);
}

/* A result that was copied in from another workspace may have taken the name. */
static bool make_room(const char *path, GError **error)
{
    g_autofree char *directory = g_path_get_dirname(path);
    g_autofree char *name = g_path_get_basename(path);
    g_autofree char *new_path =
        g_strdup_printf("%s/copied-%08x-%s", directory, g_random_int(), name);
    if (rename(path, new_path) != 0 && errno != ENOENT)
        return fail_errno(error, "cannot move %s aside", path);
    return true;
}

/* Reports tell runs apart by their variant alone, whoever made the result. */
static void add_label_to_variant(Result *result)
{
    if (!result->label)
        return;
    if (!result->variant || streq(result->variant, "default")) {
        result_set_text(&result->variant, result->label);
        return;
    }
    g_autofree char *parts = g_strconcat(",", result->variant, ",", NULL);
    g_autofree char *part = g_strconcat(",", result->label, ",", NULL);
    g_autofree char *both = g_strconcat(result->variant, ",", result->label, NULL);
    if (!strstr(parts, part))
        result_set_text(&result->variant, both);
}

static char *keep_as_artifact(Step *step, const Json *object, GError **error)
{
    const Job *job = step->plan->job;
    g_autofree char *name = g_strdup(TRIAL_RESULT RESULT_SUFFIX);
    for (int number = 2; record_output_hash(&job->record, name); number++) {
        g_free(name);
        name = g_strdup_printf(TRIAL_RESULT "-%d" RESULT_SUFFIX, number);
    }
    g_autoptr(GString) text = g_string_new(NULL);
    json_append(text, object, JSON_INDENT(2));
    return artifact_add_text(step, name, text->str, error) ? g_steal_pointer(&name) : NULL;
}

char *result_store(Step *step, Result *result, GError **error)
{
    const Job *job = step->plan->job;
    g_autofree char *now = text_time(g_get_real_time());
    result->job = job->id;
    result_fill_text(&result->time, now);
    if (result->dispatches)
        measurements_sort_hottest_first(result->dispatches);
    add_label_to_variant(result);
    provenance_add(result, step->plan);

    g_autoptr(Json) object = result_to_json(result);
    if (arg_flag(step->plan->args, "trial"))
        return keep_as_artifact(step, object, error);
    g_autofree char *path = choose_path(step);
    if (!make_room(path, error) || !json_write_file(path, object, JSON_INDENT(2), error))
        return NULL;
    result_index_add(job->ws, path);
    step_fact(step, "result", path);
    const char *name = strrchr(path, '/') + 1;
    return g_strndup(name, strlen(name) - strlen(RESULT_SUFFIX));
}

static char *show_timing(const Measurement *measurement)
{
    Scale scale = scale_for(measurement->mean, measurement->unit);
    g_autofree char *shown = scale_show(scale, measurement->mean);
    return g_strjoin(" ", measurement->name, shown, scale.unit, NULL);
}

/* A sweep shows its jobs' summaries one below the other, and they may differ in more than time. */
static void set_summary(Step *step, const Result *result, const char *timing)
{
    const char *reference = result_reference(result);
    g_autofree char *dimensions = shapes_dimensions(result->shapes);
    g_autoptr(GString) summary = g_string_new(timing);
    if (result->shapes && result->shapes->len)
        g_string_append_printf(summary, " on %s", dimensions);
    if (result->only_dispatch)
        g_string_append_printf(summary, " for %s alone", result->only_dispatch);
    if (result->accelerator == STATED_NO)
        g_string_append(summary, ", with no accelerator instruction");
    if (result_was_checked(result))
        g_string_append_printf(summary, " (%s %s)",
                               result->check.difference ? "differs from" : "agrees with",
                               reference);
    else if (!infer_is_program(result))
        g_string_append(summary, " (unchecked)");
    step_fact(step, "summary", summary->str);
}

bool result_publish(Step *step, Result *result, GError **error)
{
    g_autofree char *id = result_store(step, result, error);
    if (!id)
        return false;
    FOR_EACH (const Measurement, measurement, result->measurements) {
        g_autofree char *timing = show_timing(measurement);
        step_log(step, "%s", timing);
        if (measurement_index == 0)
            set_summary(step, result, timing);
    }
    return true;
}
