/* run-dual-remote: `run` of a program on the board, which also leaves Merlin's three files. */
#include "core/base/text.h"
#include "core/op/parse.h"
#include "core/store/objects.h"
#include "recipes/backends/backends.h"
#include "recipes/backends/board/board.h"
#include "recipes/dual/dual.h"
#include "recipes/dual/env_file.h"
#include "recipes/run/build_dir.h"
#include "recipes/run/output/totals.h"
#include "recipes/run/pipeline.h"
#include "recipes/run/scratch.h"

#define ENV_FILE DUAL_DIRECTORY "/spacemitx60.env"

const Option dual_remote_options[] = {
    {"binary", OPTION_INPUT, .value = "PATH", .help = "the program; required"},
    {"dronet-vmfb", OPTION_INPUT, .value = "PATH", .help = "its first module; required"},
    {"mlp-vmfb", OPTION_INPUT, .value = "PATH", .help = "its second module; required"},
    {"env-file", OPTION_INPUT, .value = "PATH",
     .help = "names the board; else " ENV_FILE ", or the config of " DUAL_BOARD},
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
typedef struct {
    Args *args;
    Run *run;
    const char *results;
} Dual;

/* The env file's settings replace the board's own for this job. */
static const Backend *open_backend(Plan *plan, const Args *args, EnvFile *env, GError **error)
{
    Backend *backend = backend_for_plan(plan, DUAL_BOARD, error);
    if (!backend)
        return NULL;
    const char *path = arg_text(args, "env-file");
    if (!path) {
        path = plan_string(plan, "%s/" ENV_FILE, plan->ws->root);
        if (!file_exists(path))
            return backend;
    }
    return env_file_read(plan, args, path, backend->config, env, error) ? backend : NULL;
}

static Args *make_run_command(Plan *plan, const Args *args, GError **error)
{
    g_autoptr(List) words = list_of(WORDS("run", DUAL_BOARD, arg_text(args, "binary")));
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
    return plan_own(plan, parse_command(plan->ws, args->cwd, list_words(words), error), args_free);
}

static char *describe_run(const Dual *dual, const char *id)
{
    const Json *config = dual->run->backend->config;
    const char *user = json_get_text(config, "user");
    const char *dir = json_get_text(config, "dir");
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
    g_autoptr(Totals) totals = totals_new();
    g_autofree char *copy = g_strdup(log);
    int count = 0;
    for (char *rest = copy; rest && *rest; count++)
        totals_take_line(totals, strsep(&rest, "\n"));
    g_autoptr(Json) summary = json_pack("{sO sO si}", "last_stats", totals->stats, "run_complete",
                                        totals->pairs, "line_count", count);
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
    const char *results = g_steal_pointer(&dual->results); /* so that they are written once */
    const char *log = dual->run->stdout_copy->str;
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

/* The program has a run-time of its own. */
static bool check_modules_load(Plan *plan, const Args *args, GError **error)
{
    const char *binary = arg_text(args, "binary");
    ToolVersions runtime = {.versions = versions_of_runtime(binary), .is_inferred = true};
    FOR_EACH_WORD (module, files + 1)
        if (!build_dir_check_module(plan, binary, runtime, arg_text(args, module), error))
            return false;
    return true;
}

static const char *results_directory(Plan *plan, const Args *args, const EnvFile *env,
                                     GError **error)
{
    if (!env->results_directory)
        return plan_string(plan, "%s/" DUAL_DIRECTORY "/results", plan->ws->root);
    return plan_own(plan, workspace_find_input(plan->ws, args->cwd, env->results_directory, error),
                    g_free);
}

static bool plan_on_board(Plan *plan, Dual *dual, const EnvFile *env, GError **error)
{
    Run *run = dual->run;
    run->stdout_copy = scratch_text(plan);
    run->passes_status = true;
    dual->results = results_directory(plan, dual->args, env, error);
    if (!dual->results)
        return false;
    Machine *board = board_open(plan, run->backend, run->args, env->ssh_options, error);
    if (!board)
        return false;
    plan_cleanup(plan, "connect", write_after_failure, dual);
    Batch *batch = batch_new(plan, run->backend, board);
    if (!pipeline_add(plan, batch, run, error) || !pipeline_finish(plan, batch, error))
        return false;
    plan_call(plan, "write", write_after_success, dual);
    return true;
}

bool dual_plan_remote(Plan *plan, const Args *given, GError **error)
{
    Args *args = plan_own(plan, args_copy(given), args_free);
    if (!arg_given(args, "mlp-sensor-hz"))
        arg_set(args, "mlp-sensor-hz", arg_text(args, "mlp-hz"));
    if (!check_files(args, error) || !check_modules_load(plan, args, error))
        return false;
    EnvFile env = {0};
    const Backend *backend = open_backend(plan, args, &env, error);
    if (!backend)
        return false;
    const Args *command = make_run_command(plan, args, error);
    if (!command)
        return false;
    Dual *dual = plan_new0(plan, Dual);
    *dual = (Dual){.args = args, .run = run_plan_artifact(plan, backend, command, error)};
    if (!dual->run)
        return false;
    if (!dual->run->is_program)
        return fail(error, ENOEXEC, "the --binary %s is no program", dual->run->source);
    return plan_on_board(plan, dual, &env, error);
}
