#include "recipes/results/explanation.h"

#include "core/base/files.h"
#include "core/base/text.h"
#include "core/job/job.h"
#include "recipes/results/index.h"
#include "recipes/results/inferred.h"
#include "recipes/results/profile.h"
#include "recipes/results/search_summary.h"
#include "recipes/results/statistics.h"

#include <math.h>

#define HOTTEST_SHOWN 5

static char *path_of(const Workspace *ws, const char *id)
{
    g_autofree char *name =
        g_strconcat(id, g_str_has_suffix(id, RESULT_SUFFIX) ? "" : RESULT_SUFFIX, NULL);
    g_autofree char *path = results_path(ws, name);
    return !strchr(id, '/') && file_exists(path) ? g_steal_pointer(&path) : NULL;
}

static char *find_path(const Args *args, GError **error)
{
    const char *id = arg_text(args, "id");
    char *path = path_of(args->ws, id);
    if (path)
        return path;
    g_autoptr(Job) job = job_find(args->ws, id, NULL);
    const char *first = job && job->record.results ? job->record.results[0] : NULL;
    path = first ? path_of(args->ws, first) : NULL;
    if (!path)
        fail(error, ENOENT, "%s %.100s%s; `results list` shows those that there are",
             job ? "the job" : "there is no result", id, job ? " has no result of its own" : "");
    return path;
}

Result *result_find(const Args *args, GError **error)
{
    g_autofree char *path = find_path(args, error);
    g_autoptr(Json) stored = path ? json_read_file(path, error) : NULL;
    if (!stored)
        return NULL;
    g_autoptr(Result) result = result_from_json(stored);
    if (result->model)
        return g_steal_pointer(&result);
    fail(error, EINVAL, "%s is no result, since it names no `model`", path);
    return NULL;
}

static char *show_value(double value, const char *unit)
{
    Scale scale = scale_for(value, unit);
    g_autofree char *shown = scale_show(scale, value);
    return g_strjoin(" ", shown, scale.unit, NULL);
}

char *result_show_timing(const Result *result)
{
    const Measurement *first = array_item(result->measurements, 0);
    return first ? show_value(first->mean, first->unit) : NULL;
}

/* A result may have been copied in, so its texts may hold anything. */
static void say(GString *out, const char *key, const char *text)
{
    g_autofree char *line = text ? text_one_line(text, LINE_LIMIT) : NULL;
    text_pair(out, key, line);
}

static void say_size(GString *out, const char *key, int64_t bytes)
{
    g_autofree char *size = bytes > 0 ? g_format_size((guint64)bytes) : NULL;
    say(out, key, size);
}

static void explain_measurement(GString *out, const Measurement *measurement)
{
    const GArray *samples = measurement->samples;
    Summary summary = summary_of((const double *)(void *)samples->data, samples->len);
    g_autofree char *mean = show_value(measurement->mean, measurement->unit);
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "%s: %s", measurement->name, mean);
    if (samples->len > 1) {
        g_autofree char *least = show_value(summary.min, measurement->unit);
        g_autofree char *most = show_value(summary.max, measurement->unit);
        g_string_append_printf(text, ", the mean of %u samples from %s to %s", samples->len, least,
                               most);
    }
    if (streq(measurement->unit, UNIT_INSTRUCTIONS))
        g_string_append(text, ", which are not time");
    say(out, "measured", text->str);
}

static const char *reference_in_words(const char *reference)
{
    if (streq(reference, REFERENCE_IREE))
        return "a plain build's, which shares the compiler";
    if (streq(reference, "onnxruntime"))
        return "ONNX Runtime's";
    return streq(reference, REFERENCE_EMULATOR) ? "the emulator's" : "those of --expect";
}

static void explain_check(GString *out, const Result *result)
{
    const Check *check = &result->check;
    g_autoptr(GString) text = g_string_new(NULL);
    if (result_was_checked(result))
        g_string_printf(text, "the outputs %s %s", check->difference ? "differ from" : "agree with",
                        reference_in_words(result_reference(result)));
    else if (!infer_is_program(result))
        g_string_printf(text, "none: %s",
                        result->unchecked ? result->unchecked : "--check makes one");
    if (result_was_checked(result) && !isnan(check->largest_error))
        g_string_append_printf(text, "; the largest error is %.3g", check->largest_error);
    say(out, "check", text->str);
    say(out, "difference", check->difference);
}

static void explain_outcome(GString *out, const Result *result)
{
    text_pairf(out, "verdict", "%s%s", verdict_names[result->verdict],
               result->accepted ? ", but accepted" : "");
    say(out, "fault", result->fault ? result->fault : result->raw_verdict);
    say(out, "located", result->located);
    explain_check(out, result);
    FOR_EACH (const Measurement, measurement, result->measurements)
        explain_measurement(out, measurement);
    say(out, "only_dispatch", result->only_dispatch);
    if (result->traced)
        say(out, "caution", "it was traced, which slows it");
    if (result_was_busy(result))
        text_pairf(out, "caution",
                   "the machine was busy: a load of %.1f on %" G_GINT64_FORMAT " cores",
                   result->load, result->hardware.cores);
    if (result->accelerator == STATED_NO)
        say(out, "caution", "the design has an accelerator, and this code does not use it");
    say_size(out, "memory", result->memory > 0 ? result->memory : result->peak_memory);
    say_size(out, "size", result->module_size);
}

static void explain_setting(GString *out, const Result *result)
{
    say(out, "backend", result->backend);
    say(out, "hardware", result->hardware.name);
    say(out, "cpu", result->hardware.cpu);
    say(out, "bitstream_sha256", result->hardware.bitstream_sha256);
    say(out, "simulator_sha256", result->hardware.simulator_sha256);
    say(out, "runtime", result->settings.runtime ? result->settings.runtime : result->runtime);
    say(out, "device", result->device);
    if (result->threads != NO_NUMBER)
        text_pairf(out, "threads", "%" G_GINT64_FORMAT, result->threads);
    if (!array_item(result->shapes, 0))
        return;
    g_autofree char *shapes = list_join(result->shapes, ", ");
    g_autofree char *inputs = g_strconcat(shapes, result->made_up_inputs ? " (made up)" : "", NULL);
    say(out, "inputs", inputs);
}

static void explain_origin(GString *out, const Result *result)
{
    say(out, "command", result->command);
    say(out, "imported_from", result->imported_from);
    say(out, "source", result->source);
    say(out, "model_sha256", result->model_sha256);
    say(out, "commit", result->workspace_commit);
    say(out, "target", result->target);
    say(out, "hw", result->hw);
    say(out, "compiler", result->compiler);
    FOR_EACH (const char, flag, result->flags)
        say(out, "flag", flag);
}

static bool show_result(const Args *args, GString *out, GError **error)
{
    g_autoptr(Result) result = result_find(args, error);
    if (!result)
        return false;
    say(out, "model", result->model);
    say(out, "variant", result->variant);
    if (result->job != NO_NUMBER)
        text_pairf(out, "job", JOB_ID, result->job);
    say(out, "time", result->time);
    explain_outcome(out, result);
    explain_setting(out, result);
    explain_origin(out, result);
    if (result->search)
        search_summary_show(result->search, out);
    if (array_item(result->dispatches, 0)) {
        g_string_append_c(out, '\n');
        profile_append(out, result, HOTTEST_SHOWN);
    }
    return true;
}

static List *list_ids(const Args *args)
{
    g_autofree char *directory = results_path(args->ws, NULL);
    return directory_list(directory, RESULT_SUFFIX);
}

static bool has_id(const Args *args, const char *id)
{
    g_autofree char *path = path_of(args->ws, id);
    return path != NULL;
}

const Option result_id_option[] = {
    {"id", OPTION_TEXT, POSITIONAL | REQUIRED, "ID",
     "a result, such as 12 or 12-2; or `last` or a label, for that job's"},
    {0},
};

static const Operation operations[] = {
    {"results show",
     "Explain a result: what it measured, how it was checked, and what produced it",
     "reports/show/{id}",
     OP_SLOW,
     {result_id_option},
     .answer = show_result},
    {0},
};

static const View views[] = {{"reports/show", "Each result in words"}, {0}};

static const Collection collections[] = {{"id", list_ids, has_id}, {0}};

const Subject explanation_subject = {
    .operations = operations, .views = views, .collections = collections};
