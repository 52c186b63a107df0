#include "recipes/backends/import.h"

#include "core/base/text.h"
#include "core/hash/hash.h"
#include "core/plan/step.h"
#include "recipes/backends/backends.h"
#include "recipes/results/publish.h"
#include "recipes/run/output/uartlog.h"
#include "recipes/run/publish.h"

#define CHUNK (1 << 20)
#define MOST_RESULTS 2000
#define HW_CONFIG "RuntimeHWConfig: "

static const Option import_options[] = {
    {"file", OPTION_INPUT, POSITIONAL | REQUIRED | REPEATED, "FILE",
     "a uartlog, or a simulator's output; it may hold several runs"},
    {"backend", OPTION_TEXT, .value = "BACKEND",
     .help = "where they ran, whose accept_exit then applies; else `imported`"},
    {"hw-config", OPTION_TEXT, .value = "ENTRY",
     .help = "the bitstream that they ran on; else from HW_CFG_SUMMARY beside the log"},
    {0},
};

static bool read_log(const char *path, Uartlog *log, GError **error)
{
    g_auto(Fd) fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    g_autofree char *chunk = g_malloc(CHUNK);
    if (fd < 0)
        return fail_errno(error, "cannot read %s", path);
    while (step_check_stop(error)) {
        ssize_t count = read(fd, chunk, CHUNK);
        if (count < 0)
            return fail_errno(error, "cannot read %s", path);
        if (count == 0)
            return true;
        uartlog_feed(log, chunk, (size_t)count);
    }
    return false;
}

/* Reports compare what shares a name, so a simulation on unknown hardware gets one of its own. */
static char *unknown_hardware(const char *path, const Result *result)
{
    g_autofree char *simulation = g_strconcat(path, "\n", result->time, NULL);
    return g_strdup_printf("unknown-%.6s", hash_text(simulation).hex);
}

static char *hardware_name(const Args *args, const char *path)
{
    g_autofree char *directory = g_path_get_dirname(path);
    g_autofree char *beside = path_join(directory, "HW_CFG_SUMMARY");
    g_autofree char *summary = file_read_value(beside);
    const char *name = summary ? strstr(summary, HW_CONFIG) : NULL;
    if (arg_given(args, "hw-config") || !name)
        return g_strdup(arg_text(args, "hw-config"));
    name += strlen(HW_CONFIG);
    return g_strndup(name, strcspn(name, "\r\n"));
}

/* FireSim calls every log `uartlog`, in a directory that is named after the job. */
static char *model_of_path(const char *path)
{
    g_autofree char *directory = g_path_get_dirname(path);
    char *name = g_path_get_basename(g_str_has_suffix(path, "/uartlog") ? directory : path);
    if (strrchr(name, '.') > name)
        *strrchr(name, '.') = '\0';
    return name;
}

/* `hardware` is NULL if it is not known. */
static void describe(const Step *step, const char *path, const char *hardware, Outcome *outcome)
{
    const Backend *backend = step->data;
    Result *result = outcome->result;
    g_autofree char *model = model_of_path(path);
    g_autofree char *time = text_time(file_time(path));
    outcome_take_report(outcome);
    if (result->verdict == VERDICT_UNKNOWN && result->fault)
        result->verdict = VERDICT_FAILED;
    if (result->verdict == VERDICT_UNKNOWN && report_has_ended(outcome->report))
        result->verdict = VERDICT_PASSED; /* an emulator prints no verdict of its own */
    result_name_as_reported(result, model);
    result_fill_text(&result->time, time);
    result_set_text(&result->backend, backend ? backend->name : "imported");
    result_set_text(&result->label, arg_text(step->plan->args, "label"));
    result_set_text(&result->imported_from, path);
    result_set_text(&result->command, "results import"); /* without all the other files */
    result->hardware.name = hardware ? g_strdup(hardware) : unknown_hardware(path, result);
    if (!backend)
        return;
    result_set_text(&result->target, backend_target(backend));
    result->accepted = outcome_is_accepted(outcome, json_get_text(backend->config, "accept_exit"));
}

static bool collect(Step *step, const char *path, GPtrArray *outcomes, GError **error)
{
    g_autoptr(Uartlog) log = uartlog_new();
    if (!read_log(path, log, error))
        return false;
    g_autoptr(GPtrArray) found = uartlog_finish(log);
    if (!found->len)
        return fail(error, EINVAL,
                    "%s is no uartlog: it has no verdict, no timings and no `Script started` line",
                    path);
    if (outcomes->len + found->len > MOST_RESULTS)
        return fail(error, E2BIG, "that is more than the limit of %d runs; split it up",
                    MOST_RESULTS);
    g_autofree char *hardware = hardware_name(step->plan->args, path);
    FOR_EACH (Outcome, outcome, found)
        describe(step, path, hardware, outcome);
    g_ptr_array_extend_and_steal(outcomes, g_steal_pointer(&found));
    return true;
}

/* Every file is read before anything is published. */
static bool import(Step *step, GError **error)
{
    g_autoptr(GPtrArray) outcomes = outcomes_new();
    FOR_EACH_WORD (path, arg_words(step->plan->args, "file"))
        if (!collect(step, path, outcomes, error))
            return false;
    FOR_EACH (const Outcome, outcome, outcomes) {
        g_autofree char *id = result_store(step, outcome->result, error);
        if (!id)
            return false;
        step_log(step, "%s", id);
    }
    return true;
}

static bool plan_import(Plan *plan, const Args *args, GError **error)
{
    Backend *backend = NULL;
    if (arg_given(args, "backend")) {
        backend = backend_for_plan(plan, arg_text(args, "backend"), error);
        if (!backend)
            return false;
    }
    FOR_EACH_WORD (path, arg_words(args, "file")) {
        if (!file_exists(path))
            return fail(error, ENOENT, "%s does not exist; name a uartlog", path);
        if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
            return fail(error, EINVAL, "%s is not a file; name a uartlog", path);
    }
    plan_call(plan, "import", import, backend);
    return true;
}

static const Operation operations[] = {
    {"results import",
     "Make results of uartlogs and players' reports from runs by hand, and print their ids",
     NULL,
     0,
     {import_options},
     plan_import},
    {0},
};

const Subject import_subject = {.operations = operations};
