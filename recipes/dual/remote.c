/* run-dual-remote: `run` of a program on the board, which also leaves Merlin's three files. */
#include "core/base/text.h"
#include "core/op/parse.h"
#include "core/store/objects.h"
#include "recipes/backends/board/board.h"
#include "recipes/dual/dual.h"
#include "recipes/run/printed.h"
#include "recipes/run/site.h"

#define BOARD "spacemit_x60"
#define ENV_FILE DUAL_DIRECTORY "/spacemitx60.env"
#define ENV_FILE_LIMIT 65536

const Option dual_remote_options[] = {
    {"binary", OPTION_INPUT, .value = "PATH", .help = "the program; required"},
    {"dronet-vmfb", OPTION_INPUT, .value = "PATH", .help = "its first module; required"},
    {"mlp-vmfb", OPTION_INPUT, .value = "PATH", .help = "its second module; required"},
    {"env-file", OPTION_INPUT, .value = "PATH",
     .help = "names the board; else " ENV_FILE ", or the config of " BOARD},
    {"mlp-hz", OPTION_TEXT, .value = "HZ", .help = "how often mlp runs", .fallback = "20"},
    {"duration-s", OPTION_TEXT, .value = "SECONDS", .help = "for how long", .fallback = "10"},
    {"dronet-fn", OPTION_TEXT, .value = "NAME", .help = "dronet's function",
     .fallback = "dronet.main_graph"},
    {"mlp-fn", OPTION_TEXT, .value = "NAME", .help = "mlp's function",
     .fallback = "mlp.main_graph"},
    {"driver", OPTION_TEXT, .value = "NAME", .help = "IREE's driver", .fallback = "local-task"},
    {"report-hz", OPTION_TEXT, .value = "HZ", .help = "how often it reports", .fallback = "1"},
    {"dronet-sensor-hz", OPTION_TEXT, .value = "HZ", .help = "how often dronet gets new input",
     .fallback = "60"},
    {"mlp-sensor-hz", OPTION_TEXT, .value = "HZ", .help = "how often mlp does; else --mlp-hz"},
    {"profile-cmd", OPTION_TEXT, .value = "'perf stat'", .help = "words to put before the program"},
    {0},
};

static const char *const files[] = {"binary", "dronet-vmfb", "mlp-vmfb", NULL};
static const char *const parameters[] = {"mlp-hz",           "duration-s",    "dronet-fn",
                                         "mlp-fn",           "driver",        "report-hz",
                                         "dronet-sensor-hz", "mlp-sensor-hz", NULL};
static const struct {
    const char *variable, *setting;
} settings[] = {{"REMOTE_HOST", "host"},
                {"REMOTE_USER", "user"},
                {"REMOTE_PORT", "port"},
                {"REMOTE_DIR", "dir"},
                {"SSH_KEY", "identity"}};

typedef struct {
    Args *args;
    Run *run;
    const char *results;
} Dual;

/* Merlin's script runs the file; here it is only read, and `$HOME/` is all that is expanded. */
static bool take_assignment(const char *line, Json *variables)
{
    g_autoptr(List) words = text_split_words(line, NULL);
    FOR_EACH (char, value, words) {
        const char *key = strsep(&value, "=");
        if (value ? strchr(value, '`') || strstr(value, "$(") : !streq(key, "export"))
            return false;
        g_autoptr(GString) text = g_string_new(value);
        FOR_EACH_WORD (home, WORDS("$HOME/", "${HOME}/"))
            g_string_replace(text, home, "~/", 0);
        if (strchr(text->str, '$') && g_regex_match_simple("^(REMOTE|SSH|LOCAL)_", key, 0, 0))
            return false;
        if (text->len)
            json_set_text(variables, key, text->str);
        else if (value)
            json_object_del(variables, key);
    }
    return words != NULL;
}

static bool read_variables(const char *path, Json *variables, GError **error)
{
    g_autoptr(List) lines = file_read_lines(path, ENV_FILE_LIMIT, error);
    FOR_EACH (const char, line, lines)
        if (!take_assignment(line, variables))
            return fail(error, EINVAL,
                        "%s:%u is no plain KEY=value; the file is read and not run, so write the "
                        "value out, in quotes if it has spaces",
                        path, line_index + 1);
    return lines && ((json_object_get(variables, "REMOTE_HOST") &&
                      json_object_get(variables, "REMOTE_USER")) ||
                     fail(error, EINVAL, "%s must set REMOTE_HOST and REMOTE_USER", path));
}

static bool configure(const Args *args, Backend *backend, const Json *variables, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(settings); i++) {
        const char *value = json_get_text(variables, settings[i].variable);
        if (!config_set(args, backend->config, board_kind.keys, settings[i].setting,
                        value ? value : "", error))
            return g_prefix_error(error, "%s: ", settings[i].variable), false;
    }
    return true;
}

static Backend *open_board(Plan *plan, const Args *args, Json *variables, GError **error)
{
    Backend *backend =
        plan_own(plan, backend_open(plan->ws, BOARD, error), (GDestroyNotify)backend_free);
    const char *path = arg_given(args, "env-file")
                           ? arg_text(args, "env-file")
                           : plan_string(plan, "%s/" ENV_FILE, plan->ws->root);
    if (!backend || (!arg_given(args, "env-file") && !file_exists(path)))
        return backend;
    return read_variables(path, variables, error) && configure(args, backend, variables, error)
               ? backend
               : NULL;
}

static Args *make_run_command(Plan *plan, const Args *args, GError **error)
{
    g_autoptr(List) words = list_of(WORDS("run", BOARD, arg_text(args, "binary")));
    FOR_EACH_WORD (module, files + 1) {
        list_addf(words, "--file=%s", arg_text(args, module));
        list_addf(words, "--arg=%s", strrchr(arg_text(args, module), '/') + 1);
    }
    FOR_EACH_WORD (parameter, parameters)
        list_addf(words, "--arg=%s", arg_text(args, parameter));
    if (arg_given(args, "profile-cmd"))
        list_addf(words, "--wrapper=%s", arg_text(args, "profile-cmd"));
    if (arg_given(args, "label"))
        list_addf(words, "--label=%s", arg_text(args, "label"));
    return plan_own(plan, parse_command(plan->ws, args->cwd, list_words(words), error),
                    (GDestroyNotify)args_free);
}

static char *describe_run(const Dual *dual, const char *id)
{
    const Json *config = dual->run->backend->config;
    const char *user = json_get_text(config, "user"), *dir = json_get_text(config, "dir");
    g_autoptr(List) options = list_of(files);
    list_add_all(options, parameters);
    list_add(options, "profile-cmd");
    GString *text = g_string_new(NULL);
    g_string_printf(text, "run_id=%s\nremote_target=%s%s%s\nremote_run_dir=%s\n", id,
                    user ? user : "", user ? "@" : "", json_get_text(config, "host"),
                    dir ? dir : BOARD_DEFAULT_DIR);
    FOR_EACH (char, option, options) {
        const char *value = arg_text(dual->args, option);
        g_string_append_printf(text, "%s=%s\n", g_strdelimit(option, "-", '_'), value ? value : "");
    }
    return g_string_free(text, FALSE);
}

static char *summarise(const char *log)
{
    g_autoptr(Printed) printed = printed_new();
    g_autofree char *copy = g_strdup(log);
    int count = 0;
    for (char *rest = copy; rest && *rest; count++)
        printed_take_line(printed, strsep(&rest, "\n"));
    g_autoptr(Json) summary = json_pack("{sO sO si}", "last_stats", printed->stats, "run_complete",
                                        printed->totals, "line_count", count);
    GString *text = g_string_new(NULL);
    json_append(text, summary, JSON_INDENT(2) | JSON_SORT_KEYS | JSON_REAL_PRECISION(15));
    return g_string_free(text, FALSE);
}

static bool keep(Step *step, const char *directory, const char *name, const char *text,
                 GError **error)
{
    g_autofree char *path = path_join(directory, name);
    return file_replace(path, text, 0644, error) && artifact_add_text(step, name, text, error);
}

static bool write_files(Step *step, bool passed, GError **error)
{
    Dual *dual = step->data;
    const char *results = g_steal_pointer(&dual->results), *log = dual->run->printed->str;
    if (!results || (!passed && !*log))
        return true;
    g_autoptr(GDateTime) now = g_date_time_new_now_local();
    g_autofree char *time = g_date_time_format(now, "dual_model_%Y%m%d_%H%M%S");
    const char *directory = plan_string(step->plan, "%s/%s", results, time);
    if (file_exists(directory))
        directory = plan_string(step->plan, "%s_" JOB_ID, directory, step->plan->job->id);
    g_autofree char *meta = describe_run(dual, strrchr(directory, '/') + 1);
    g_autofree char *summary = summarise(log);
    step_log(step, "# wrote %s", directory);
    return keep(step, directory, "runtime.log", log, error) &&
           keep(step, directory, "run_meta.txt", meta, error) &&
           (!passed || keep(step, directory, "summary.json", summary, error));
}

static bool begin(Step *step, GError **error)
{
    return true;
}

static bool write_after_success(Step *step, GError **error)
{
    return write_files(step, true, error);
}

static bool write_after_failure(Step *step, GError **error)
{
    write_files(step, false, NULL);
    return true;
}

static bool check_files(const Args *args, GError **error)
{
    FOR_EACH_WORD (file, files)
        if (!arg_given(args, file))
            return fail(error, EINVAL, "run-dual-remote needs --%s PATH", file);
    return true;
}

static bool plan_on_board(Plan *plan, Dual *dual, const Json *variables, GError **error)
{
    const char *extra = json_get_text(variables, "SSH_EXTRA_OPTS");
    const char *results = json_get_text(variables, "LOCAL_RESULTS_DIR");
    List *options = plan_own(plan, text_split_words(extra ? extra : "", error),
                             (GDestroyNotify)g_ptr_array_unref);
    if (!options)
        return false;
    dual->results =
        plan_own(plan,
                 results ? workspace_find_input(plan->ws, dual->args->cwd, results, error)
                         : path_join(plan->ws->root, DUAL_DIRECTORY, "results"),
                 g_free);
    dual->run->printed = site_text(plan);
    dual->run->passes_status = true;
    Step *first = plan_call(plan, "connect", begin, dual);
    first->flags = STEP_PREPARES;
    first->cleanup = write_after_failure;
    return dual->results && board_plan_run(plan, dual->run, list_words(options), error) &&
           plan_call(plan, "write", write_after_success, dual);
}

bool dual_plan_remote(Plan *plan, const Args *given, GError **error)
{
    Dual *dual = plan_new0(plan, Dual);
    Args *args = dual->args = plan_own(plan, args_copy(given), (GDestroyNotify)args_free);
    if (!arg_given(args, "mlp-sensor-hz"))
        arg_set(args, "mlp-sensor-hz", arg_text(args, "mlp-hz"));
    g_autoptr(Json) variables = json_object();
    const Backend *board =
        check_files(args, error) ? open_board(plan, args, variables, error) : NULL;
    const Args *command = board ? make_run_command(plan, args, error) : NULL;
    if (!command || !(dual->run = run_prepare(plan, board, command, error)))
        return false;
    return dual->run->is_program
               ? plan_on_board(plan, dual, variables, error)
               : fail(error, ENOEXEC, "the --binary %s is no program", dual->run->source);
}
