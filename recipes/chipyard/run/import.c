#include "recipes/chipyard/run/import.h"

#include "core/base/text.h"
#include "core/hash/hash.h"
#include "core/plan/step.h"
#include "recipes/chipyard/run/uartlog.h"
#include "recipes/results/results.h"
#include "recipes/run/backend.h"

#define CHUNK (1 << 20)
#define MOST_RESULTS 2000
#define HW_CONFIG "RuntimeHWConfig: "

const Option import_options[] = {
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
    for (ssize_t count; (count = fd < 0 ? -1 : read(fd, chunk, CHUNK));) {
        if (count < 0)
            return fail_errno(error, "cannot read %s", path);
        uartlog_feed(log, chunk, (size_t)count);
        if (!step_check_stop(error))
            return false;
    }
    return true;
}

/* Reports compare what shares a name, so a simulation on unknown hardware gets one of its own. */
static char *unknown_hardware(const char *path, const Json *result)
{
    g_autofree char *simulation = g_strconcat(path, "\n", json_get_text(result, "time"), NULL);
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

static Json *describe(Step *step, const char *path)
{
    const Args *args = step->plan->args;
    const Backend *backend = step->data;
    g_autofree char *model = model_of_path(path);
    g_autofree char *time = text_time(file_time(path));
    return json_pack("{ss ss so sn so so ss sn sn so}", "time", time, "backend",
                     backend ? backend->name : "imported", "target",
                     json_text(backend ? backend_target(backend) : NULL), "hw", "label",
                     json_text(arg_text(args, "label")), "model", json_text(model), "variant",
                     "default", "artifact_sha256", "workspace_commit", "imported_from",
                     json_text(path));
}

static bool collect(Step *step, const char *path, Json *results, GError **error)
{
    g_autoptr(Uartlog) log = uartlog_new();
    if (!read_log(path, log, error))
        return false;
    const Json *found = uartlog_results(log);
    if (!json_array_size(found))
        return fail(error, EINVAL,
                    "%s is no uartlog: it has no verdict, no timings and no `Script started` line",
                    path);
    if (json_array_size(results) + json_array_size(found) > MOST_RESULTS)
        return fail(error, E2BIG, "that is more than the limit of %d runs; split it up",
                    MOST_RESULTS);
    const Backend *backend = step->data;
    g_autoptr(Json) common = describe(step, path);
    g_autofree char *known = hardware_name(step->plan->args, path);
    for (size_t i = 0; i < json_array_size(found); i++) {
        Json *result = json_copy(common);
        json_object_update(result, json_array_get(found, i));
        g_autofree char *hardware = known ? g_strdup(known) : unknown_hardware(path, result);
        json_object_set_new(result, "hardware", json_pack("{so}", "name", json_text(hardware)));
        json_set_text(result, "command", "results import"); /* without all the other files */
        if (backend &&
            result_exit_is_accepted(result, json_get_text(backend->config, "accept_exit")))
            json_object_set_new(result, "accepted", json_true());
        json_array_append_new(results, result);
    }
    return true;
}

/* Every file is read before anything is published. */
static bool import(Step *step, GError **error)
{
    g_autoptr(Json) results = json_array();
    FOR_EACH_WORD (path, arg_words(step->plan->args, "file"))
        if (!collect(step, path, results, error))
            return false;
    for (size_t i = 0; i < json_array_size(results); i++) {
        g_autofree char *id = result_store(step, json_array_get(results, i), error);
        if (!id)
            return false;
        step_log(step, "%s", id);
    }
    return true;
}

bool plan_import(Plan *plan, const Args *args, GError **error)
{
    Backend *backend = NULL;
    if (arg_given(args, "backend") &&
        !(backend = plan_own(plan, backend_open(args->ws, arg_text(args, "backend"), error),
                             (GDestroyNotify)backend_free)))
        return false;
    FOR_EACH_WORD (path, arg_words(args, "file"))
        if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
            return fail(error, file_exists(path) ? EINVAL : ENOENT, "%s %s; name a uartlog", path,
                        file_exists(path) ? "is not a file" : "does not exist");
    plan_call(plan, "import", import, backend);
    return true;
}
