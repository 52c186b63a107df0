#include "recipes/ray/merlin/runs.h"

#include "core/base/text.h"
#include "core/ray/cipher.h"
#include "recipes/ray/merlin/cluster.h"
#include "recipes/ray/merlin/run_artifacts.h"
#include "recipes/ray/merlin/workspace_copy.h"

static Json *describe_request(const Workspace *ws, const RayRunRequest *request)
{
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *time = g_date_time_format(now, "%Y%m%d%H%M%S");
    g_autofree char *random = cipher_random_hex(8);
    g_autofree char *id = g_strjoin("-", request->target, time, random, NULL);
    Json *record = json_object();
    json_set_text(record, "run_id", id);
    json_set_text(record, "target", request->target);
    json_set_text(record, "workflow", request->workflow);
    json_set_text(record, "source", request->source);
    json_set_words(record, "command", request->command);
    json_set_text(record, "workdir", ws->root);
    json_set_text(record, "target_dir", request->target_dir);
    json_object_set_new(record, "metadata",
                        request->metadata ? json_copy(request->metadata) : json_object());
    ray_state_stamp(record, "created_at");
    return record;
}

static bool send_run(RayRun *run, const RayRunRequest *request, Json *variables, GError **error)
{
    g_autofree char *state_root = ray_state_root(run->args);
    g_autofree char *uri = workspace_copy_send(run->ray, run->args->ws, state_root, error);
    if (!uri)
        return false;
    g_autofree char *entrypoint = text_join_words(request->command);
    RaySubmission submission = {.id = ray_run_field(run, "run_id"),
                                .entrypoint = entrypoint,
                                .working_dir = uri,
                                .env_vars = variables,
                                .metadata = json_object_get(run->record, "metadata")};
    return ray_submit(run->ray, &submission, error);
}

/* Records why the run did not reach Ray, and fails with that cause. */
static bool fail_unsent(RayRun *run, const char *status, GError **cause, GError **error)
{
    if (!ray_run_set_status(run, status, (*cause)->message, error))
        return false;
    return fail_with(error, cause);
}

/* The record comes first, so that a job in Ray always has one. */
static bool record_and_send(RayRun *run, const RayRunRequest *request, Json *variables,
                            GError **error)
{
    g_autoptr(GError) cause = NULL;
    json_set_text(run->record, "engine", "ray");
    run->ray = cluster_open(run->args, &cause);
    if (!run->ray) {
        json_set_text(run->record, "cluster_address", CLUSTER_DEFAULT_ADDRESS);
        json_set_text(run->record, "submission_id", NULL);
        return fail_unsent(run, "blocked", &cause, error);
    }
    json_set_text(run->record, "cluster_address", run->ray->address);
    json_set_text(run->record, "submission_id", ray_run_field(run, "run_id"));
    if (!ray_run_set_status(run, "submitting", NULL, error))
        return false;
    if (!send_run(run, request, variables, &cause))
        return fail_unsent(run, "error", &cause, error);
    return ray_run_set_status(run, "submitted", NULL, error);
}

bool ray_run_submit(const Args *args, const RayRunRequest *request, GString *out, GError **error)
{
    g_autoptr(Json) variables = ray_variables(args->ws, request->variables, error);
    if (!variables)
        return false;
    if (ray_show_dry_run(args, out))
        return true;
    g_auto(RayRun) run = {.args = args, .record = describe_request(args->ws, request)};
    const char *id = ray_run_field(&run, "run_id");
    run.path = ray_state_path(args, RUN_RECORD_PATH, id);
    g_autofree char *request_path = ray_state_path(args, RUN_REQUEST_PATH, id);
    if (!ray_state_write(request_path, run.record, error))
        return false;
    g_auto(Fd) lock = open(request_path, O_WRONLY | O_CLOEXEC);
    fd_lock(lock, F_WRLCK, 0, 1, false); /* without waiting, since anyone can lock this file */
    bool ok = record_and_send(&run, request, variables, error);
    ray_run_show(&run, out);
    return ok;
}

static bool submit(const Args *args, GString *out, GError **error)
{
    g_autoptr(List) command = text_split_words(arg_text(args, "command"), error);
    if (!command)
        return false;
    if (!command->len)
        return fail_syntax(error, "--command is empty; give what to run, in quotes");
    RayRunRequest request = {.target = arg_text(args, "target"),
                             .workflow = arg_text(args, "workflow"),
                             .source = arg_text(args, "source"),
                             .target_dir = arg_text(args, "target-dir"),
                             .command = list_words(command),
                             .variables = arg_words(args, "env")};
    return ray_run_submit(args, &request, out, error);
}

static bool show_status(const Args *args, GString *out, GError **error)
{
    g_auto(RayRun) run = {0};
    if (!ray_run_load(&run, args, arg_text(args, "run_id"), error))
        return false;
    bool is_fresh = ray_run_refresh(&run, error);
    ray_run_show(&run, out);
    if (is_fresh && ray_run_is(&run, "completed"))
        return ray_artifacts_update(&run, error);
    return is_fresh;
}

/* For a run that Ray does not have, the log is the message that says why. */
static char *read_log(const RayRun *run, GError **error)
{
    if (!run->ray || ray_run_is(run, "error") || ray_run_is(run, "lost"))
        return g_strdup(ray_run_field(run, "message"));
    return ray_job_log(run->ray, ray_run_field(run, "submission_id"), error);
}

static bool show_log(const Args *args, GString *out, GError **error)
{
    g_auto(RayRun) run = {0};
    if (!ray_run_load(&run, args, arg_text(args, "run_id"), error) || !ray_run_refresh(&run, error))
        return false;
    g_autofree char *log = read_log(&run, error);
    if (!log)
        return false;
    g_string_append(out, log);
    if (*log && !g_str_has_suffix(log, "\n"))
        g_string_append_c(out, '\n');
    return true;
}

static bool stop_run(RayRun *run, GError **error)
{
    if (!ray_run_was_submitted(run)) {
        if (!ray_run_set_status(run, "blocked", "it was never submitted", error))
            return false;
        return fail(error, ESRCH, "there is nothing to cancel");
    }
    if (ray_run_has_ended(run) || ray_run_is(run, "lost"))
        return true;
    bool was_running = false;
    if (!ray_job_stop(run->ray, ray_run_field(run, "submission_id"), &was_running, error))
        return false;
    if (was_running)
        return ray_run_set_status(run, "cancelled", NULL, error);
    g_clear_pointer(&run->ray, ray_free);
    return ray_run_refresh(run, error);
}

static bool cancel(const Args *args, GString *out, GError **error)
{
    g_auto(RayRun) run = {0};
    if (!ray_run_load(&run, args, arg_text(args, "run_id"), error))
        return false;
    if (ray_show_dry_run(args, out))
        return true;
    bool ok = ray_run_refresh(&run, error) && stop_run(&run, error);
    ray_state_show(out, run.record,
                   WORDS("Run ID", "run_id", "Status", "status", "Message", "message"));
    return ok;
}

/* A file of the tree never asks the cluster, and a command stops asking at the first failure. */
static bool list_runs(const Args *args, GString *out, GError **error)
{
    g_autofree char *directory = ray_state_path(args, "runs");
    g_autoptr(List) ids = directory_list(directory, "");
    g_autoptr(List) rows = list_new();
    g_autoptr(GError) failure = NULL;
    FOR_EACH (const char, id, ids) {
        g_auto(RayRun) run = {0};
        if (!ray_run_load(&run, args, id, NULL))
            continue;
        if (!args->ws->mount_point && !failure && !ray_run_has_ended(&run))
            ray_run_refresh(&run, &failure);
        g_autofree char *workflow = text_one_line(ray_run_field(&run, "workflow"), 100);
        list_addf(rows, "%s\t%s\t%s\t%s", ray_run_field(&run, "created_at"), id,
                  ray_run_field(&run, "status"), workflow);
    }
    list_sort(rows);
    g_ptr_array_insert(rows, 0, g_strdup("CREATED\tRUN\tSTATUS\tWORKFLOW"));
    text_table(out, rows);
    return !failure || fail_with(error, &failure);
}

static const Option submit_options[] = {
    {"target", OPTION_NAME, REQUIRED, "NAME", "what the run is for; its id begins with this"},
    {"workflow", OPTION_TEXT, REQUIRED, "NAME", "for the record"},
    {"source", OPTION_TEXT, .value = "NAME", .help = "who asks, for the record",
     .fallback = "manual_cli"},
    {"target-dir", OPTION_OUTPUT, REQUIRED, "DIR", "where this machine will find its artifacts"},
    {"command", OPTION_TEXT, REQUIRED, "'COMMAND'",
     "what to run, in a copy of the workspace; nothing in it is expanded"},
    {"env", OPTION_TEXT, REPEATED, "NAME", "a variable to send along"},
    {0},
};

static const Option one_run[] = {
    {"run_id", OPTION_TEXT, POSITIONAL | REQUIRED, "RUN", "an id from `ray jobs list`"}, {0}};
static const Option one_artifact[] = {
    {"artifact_name", OPTION_TEXT, POSITIONAL | REQUIRED, "NAME", "its path or its base name"},
    {0}};

static const Operation operations[] = {
    {"ray jobs submit",
     "Run any command as a Ray job",
     "ray/jobs/submit",
     OP_WRITE,
     {submit_options, ray_state_options},
     .answer = submit},
    {"ray jobs list",
     "List the runs, oldest first; the file has them as last recorded",
     "ray/jobs/list",
     OP_SLOW,
     {ray_state_options},
     .answer = list_runs},
    {"ray jobs status",
     "Ask Ray how a run is doing",
     "ray/jobs/status",
     OP_WRITE,
     {one_run, ray_state_options},
     .answer = show_status},
    {"ray jobs logs",
     "Print a run's log",
     "ray/jobs/logs",
     OP_WRITE,
     {one_run, ray_state_options},
     .answer = show_log},
    {"ray jobs cancel",
     "End a run",
     "ray/jobs/cancel",
     OP_WRITE,
     {one_run, ray_state_options},
     .answer = cancel},
    {"ray artifacts list",
     "List the files in a run's target directory",
     "ray/artifacts/list",
     OP_WRITE,
     {one_run, ray_state_options},
     .answer = ray_artifacts_list},
    {"ray artifacts fetch",
     "Show where one of those files is",
     "ray/artifacts/fetch",
     OP_WRITE,
     {one_run, one_artifact, ray_state_options},
     .answer = ray_artifacts_find},
    {0},
};

static const View views[] = {{"ray/jobs", "Commands run as Ray jobs; each answer is in `log`"},
                             {"ray/artifacts", "What those runs left; each answer is in `log`"},
                             {0}};

const Subject ray_runs_subject = {.operations = operations, .views = views};
