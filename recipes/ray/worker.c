#include "recipes/ray/worker.h"

#include "core/job/status.h"
#include "core/op/parse.h"
#include "core/plan/link.h"
#include "core/runner/control.h"
#include "core/runner/submit.h"
#include "core/store/objects.h"
#include "recipes/ray/outbox.h"
#include "recipes/ray/scratch.h"
#include "recipes/ray/task.h"
#include "recipes/ray/tools.h"

#include <signal.h>
#include <sys/resource.h>

#define NAP_MS 100
#define CANCEL_PATIENCE_MS 2500 /* Ray kills us after 3 s */
#define ORDERS_LIMIT (256 << 20)
#define LOG_CHUNK 65536

typedef struct {
    char *directory; /* the batch's, which is private */
    char *scratch;
    Workspace *own; /* NULL on a node without $MERLIN_ROOT */
    Workspace *ws;  /* the scratch one */
    const Pieces *pieces;
    GRegex *workdirs;
    Outbox *outbox;
    GError *setup_failure;
    size_t task;
    const Json *order;
} Worker;

typedef struct {
    Job *job;
    bool is_task; /* or else it prepares for one */
    bool begun;
    off_t logged;
    char *activity;
    int64_t looked;
} Watch;

static volatile sig_atomic_t told_to_stop;

static void on_stop_signal(int signal)
{
    told_to_stop = true;
}

static void tell(const Worker *worker, const char *key, Json *value)
{
    outbox_add(worker->outbox, worker->task, key, value);
}

/* Where a tool is shown its files; see core/store/workdir.h. */
static GRegex *find_workdirs(const Workspace *ws)
{
    g_autofree char *cache = workspace_cache_dir(ws);
    g_autofree char *in_cache = g_regex_escape_string(cache, -1);
    g_autofree char *in_state = g_regex_escape_string(ws->state, -1);
    g_autofree char *pattern =
        g_strdup_printf("(%s|%s)(/\\w+)+/work-[0-9a-f]+", in_cache, in_state);
    return g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
}

/* So that a diagnostic names a file which the user can open. */
static Json *as_at_home(const Worker *worker, const char *text)
{
    const char *output = json_get_text(worker->order, "output");
    g_autofree char *replaced =
        output ? g_regex_replace_literal(worker->workdirs, text, -1, 0, output, 0, NULL) : NULL;
    g_autoptr(GString) moved = g_string_new(replaced ? replaced : text);
    g_autofree char *elsewhere = path_join(worker->scratch, OUTSIDE_FILES);
    g_string_replace(moved, elsewhere, "", 0);
    g_string_replace(moved, worker->scratch, json_get_text(worker->order, "root"), 0);
    return json_text(moved->str);
}

/* In whole lines where it can, so that no path, character or token is cut in two. */
static void forward_log(const Worker *worker, Watch *watch)
{
    g_autofree char *path = job_path(watch->job, "log");
    g_auto(Fd) log = open(path, O_RDONLY | O_CLOEXEC);
    static char chunk[LOG_CHUNK + 1];
    for (ssize_t count; (count = pread(log, chunk, LOG_CHUNK, watch->logged)) > 0;) {
        ssize_t whole = count;
        while (whole && chunk[whole - 1] != '\n' && chunk[whole - 1] != '\r')
            whole--;
        if (!whole && count < LOG_CHUNK && !job_has_ended(watch->job))
            return;
        count = whole ? whole : count;
        for (ssize_t i = 0; i < count; i++)
            chunk[i] = (char)(chunk[i] ? chunk[i] : ' ');
        chunk[count] = '\0';
        tell(worker, "log", as_at_home(worker, chunk));
        watch->logged += count;
    }
}

static bool forward_news(const Worker *worker, Watch *watch, GError **error)
{
    if (!job_reload(watch->job, error))
        return false;
    if (watch->is_task && !watch->begun && watch->job->state != JOB_QUEUED) {
        tell(worker, "begin", json_text(g_get_host_name()));
        watch->begun = true;
    }
    g_autofree char *activity = job_has_ended(watch->job) ? NULL : job_activity(watch->job);
    if (activity && !streq(activity, watch->activity)) {
        tell(worker, "activity",
             json_text(watch->is_task ? activity : "waiting for IREE to be set up"));
        g_free(watch->activity);
        watch->activity = g_steal_pointer(&activity);
    }
    forward_log(worker, watch);
    watch->looked = g_get_monotonic_time();
    return true;
}

static bool follow(const Worker *worker, Watch *watch, GError **error)
{
    Job *job = watch->job;
    g_auto(Fd) link = -1;
    while (store_is_active(job->ws, job->id)) {
        if (told_to_stop)
            return fail(error, ECANCELED, "stopped");
        if (link < 0 && !link_watch(job->ws, &link, job->id, error))
            return false;
        link_await_news(&link, NAP_MS);
        if (g_get_monotonic_time() - watch->looked >= NAP_MS * 1000L &&
            !(forward_news(worker, watch, error) && outbox_flush(worker->outbox, error)))
            return false;
    }
    return forward_news(worker, watch, error);
}

/* Gives the job once it has ended. */
static Job *run_job(const Worker *worker, const Args *args, bool is_task, GError **error)
{
    JobId id = submit_job(args, NULL, error);
    g_autoptr(Job) job = id ? job_load(args->ws, id, error) : NULL;
    Watch watch = {job, is_task, .looked = g_get_monotonic_time()};
    bool ended = job && follow(worker, &watch, error);
    g_free(watch.activity);
    if (job && !ended && job_reload(job, NULL) && job_cancel(job, NULL))
        link_wait_briefly(job->ws, id, CANCEL_PATIENCE_MS);
    return ended ? g_steal_pointer(&job) : NULL;
}

/* Tried once for the whole batch. */
static bool install(Worker *worker, const char *release, GError **error)
{
    GError **failure = &worker->setup_failure;
    g_autoptr(Args) args =
        *failure ? NULL
                 : parse_command(worker->ws, NULL,
                                 WORDS("setup", "iree", "--iree-version", release), failure);
    g_autoptr(Job) job = args ? run_job(worker, args, false, failure) : NULL;
    g_autofree char *why = job && job->state != JOB_DONE ? job_failure(job) : NULL;
    if (why)
        fail(failure, EIO, "%s", why);
    return !*failure ||
           fail(error, EIO, "this node cannot set up IREE %s: %s", release, (*failure)->message);
}

static bool choose_tools(Worker *worker, Args *args, GError **error)
{
    const Json *order = worker->order, *tools = json_object_get(order, "tools");
    if (!tools || tools_choose(args, order, NULL))
        return true;
    if (tools_can_install(worker->ws, order) &&
        !install(worker, json_get_text(tools, "release"), error))
        return false;
    return tools_choose(args, order, error);
}

static Args *command_of(Worker *worker, GError **error)
{
    bool in_checkout = json_is_true(json_object_get(worker->order, "in_checkout"));
    if (in_checkout && !worker->own) {
        fail(error, ENOENT, "this node has no workspace; set MERLIN_ROOT before `ray start`");
        return NULL;
    }
    g_autoptr(List) sent = json_to_list(json_object_get(worker->order, "words"));
    g_autoptr(List) words = list_new();
    FOR_EACH (const char, word, sent)
        g_ptr_array_add(words, scratch_expand(worker->scratch, word));
    g_autoptr(Args) args =
        scratch_prepare(worker->scratch, worker->order, error)
            ? parse_command(in_checkout ? worker->own : worker->ws, NULL, list_words(words), error)
            : NULL;
    return args && choose_tools(worker, args, error) ? g_steal_pointer(&args) : NULL;
}

static bool was_sent(const Json *order, const char *hash)
{
    const char *name = NULL;
    Json *file = NULL;
    json_object_foreach (json_object_get(order, "files"), name, file)
        if (streq(json_get_text(file, "hash"), hash))
            return true;
    const char *key = NULL;
    Json *entry = NULL;
    json_object_foreach (json_object_get(order, "cached"), key, entry)
        json_object_foreach (json_object_get(entry, "files"), name, file)
            if (streq(json_string_value(file), hash))
                return true;
    return false;
}

static bool add_files(const Worker *worker, const Job *job, Json *files, GError **error)
{
    const char *name = NULL;
    Json *hash = NULL;
    json_object_foreach (json_object_get(job->record, "outputs"), name, hash) {
        g_autofree char *path = artifact_path(job, name);
        Json *file = was_sent(worker->order, json_string_value(hash))
                         ? json_pack("{sO}", "hash", hash)
                         : outbox_add_file(worker->outbox, path, json_string_value(hash), error);
        if (json_object_set_new(files, name, file) != 0)
            return false;
    }
    return true;
}

static bool add_results(const Job *job, Json *results, GError **error)
{
    g_autoptr(List) names = json_to_list(json_object_get(job->record, "results"));
    FOR_EACH (const char, name, names) {
        g_autofree char *path = path_join(job->ws->state, "results", name);
        if (json_object_set_new(results, name, json_read_file(path, error)) != 0)
            return false;
    }
    const Json *children = json_object_get(job->record, "children");
    for (size_t i = 0; i < json_array_size(children); i++) {
        g_autoptr(Job) child =
            job_load(job->ws, json_integer_value(json_array_get(children, i)), NULL);
        if (child && !add_results(child, results, error))
            return false;
    }
    return true;
}

static Json *outcome_of(const Worker *worker, const Job *job, GError **error)
{
    g_autofree char *why = job->state == JOB_DONE ? NULL : job_failure(job);
    Hash cpu = tools_cpu_identity();
    g_autoptr(Json) outcome =
        json_pack("{si so ss sO* sO* s{} s{}}", "exit", job_exit_status(job), "error",
                  why ? as_at_home(worker, why) : json_null(), "cpu", cpu.hex, "commands",
                  json_object_get(job->record, "commands"), "tools",
                  json_object_get(job->record, "tools"), "files", "results");
    return add_files(worker, job, json_object_get(outcome, "files"), error) &&
                   add_results(job, json_object_get(outcome, "results"), error)
               ? g_steal_pointer(&outcome)
               : NULL;
}

static Json *run_command(const Worker *worker, const Args *given, GError **error)
{
    g_autoptr(Args) args = args_copy(given);
    if (!tools_aim_at_cpu(args, json_object_get(worker->order, "cpu"), error))
        return NULL;
    g_autoptr(Job) job = run_job(worker, args, true, error);
    return job ? outcome_of(worker, job, error) : NULL;
}

/* The outcome counts only if what the sender has was here from before the job until after it. With
 * a flag that is not understood, the job itself may write the files that it names. */
static Json *run_compile(const Worker *worker, const Args *args, GError **error)
{
    g_autoptr(Reading) before = reading_of_command(args, worker->order, error);
    g_autoptr(Json) outcome = before ? run_command(worker, args, error) : NULL;
    if (!outcome || json_get_int(outcome, "exit"))
        return g_steal_pointer(&outcome);
    g_autoptr(Reading) after = reading_of_command(args, worker->order, error);
    if (!after)
        return NULL;
    g_autoptr(List) differences = reading_compare(before, worker->order);
    bool may_write = json_is_true(json_object_get(worker->order, "in_doubt"));
    if (differences->len || (!may_write && !reading_is_unchanged(before, after))) {
        fail(error, ESTALE, "a file or tool that the compile reads changed while it ran; retry it");
        return NULL;
    }
    json_set_text(outcome, "import_key", before->import_key.hex);
    const char *doubt = before->inputs->doubt ? before->inputs->doubt : after->inputs->doubt;
    if (doubt)
        json_object_set_new(outcome, "doubt", as_at_home(worker, doubt));
    return g_steal_pointer(&outcome);
}

/* A task that was stopped gets no end, since it may be sent again. */
static void do_task(Worker *worker)
{
    g_autoptr(GError) error = NULL;
    scratch_fill_cache(worker->ws, worker->pieces, worker->order);
    g_autoptr(Args) args = command_of(worker, &error);
    Json *outcome = NULL;
    if (args && json_object_get(worker->order, "reads"))
        outcome = run_compile(worker, args, &error);
    else if (args)
        outcome = run_command(worker, args, &error);
    g_autofree char *why =
        outcome ? NULL : g_strdup_printf("on %s: %s", g_get_host_name(), error->message);
    if (outcome || !told_to_stop)
        tell(worker, "end",
             outcome ? outcome : json_pack("{si so}", "exit", 1, "error", as_at_home(worker, why)));
}

static Json *read_orders(const Worker *worker, const char *hash, GError **error)
{
    g_autofree char *path = path_join(worker->directory, ".orders");
    if (!pieces_assemble(worker->pieces, hash, path, 0600, error))
        return NULL;
    g_autoptr(GString) text = file_read(path, ORDERS_LIMIT, error);
    Json *orders = text ? json_loadb(text->str, text->len, 0, NULL) : NULL;
    if (text && !orders)
        fail(error, EINVAL, "the batch's orders are not JSON");
    return orders;
}

/* The CPU set and the limits stay the node's, since the sender's are those of another machine. */
static void act_as_sender(const Json *sender)
{
    const char *name = NULL;
    Json *value = NULL;
    json_object_foreach (json_object_get(sender, "variables"), name, value)
        g_setenv(name, json_string_value(value), TRUE);
    umask((mode_t)json_get_int(sender, "umask"));
    int niceness = (int)json_get_int(sender, "niceness");
    if (niceness > getpriority(PRIO_PROCESS, 0))
        setpriority(PRIO_PROCESS, 0, niceness);
}

static bool any_has_no_cache(const Json *orders)
{
    for (size_t i = 0; i < json_array_size(orders); i++)
        if (json_is_true(json_object_get(json_array_get(orders, i), "no_cache")))
            return true;
    return false;
}

/* The jobs get neither the token nor, in a scratch workspace, the node's state. */
static bool open_workspaces(Worker *worker, const Json *orders, GError **error)
{
    const char *root = g_getenv("MERLIN_ROOT");
    g_unsetenv("RAY_AUTH_TOKEN");
    g_setenv(COPIED_ROOT_VARIABLE, worker->scratch, TRUE);
    if ((root && *root && !(worker->own = workspace_open(root, error))) ||
        !scratch_fill(worker->scratch, worker->own, worker->pieces, orders, error))
        return false;
    g_unsetenv("MERLINFS_STATE");
    g_setenv("MERLIN_ROOT", worker->scratch, TRUE);
    if (!(worker->ws = workspace_open(worker->scratch, error)))
        return false;
    worker->workdirs = find_workdirs(worker->ws);
    if (any_has_no_cache(orders))
        task_remember_hashes_in(worker->directory);
    g_free(objects_open(worker->ws));
    /* A flag's relative paths start at the root. */
    return chdir(worker->scratch) == 0 || fail_errno(error, "cannot enter %s", worker->scratch);
}

static bool do_batch(Worker *worker, const char *batch, const char *hash, GError **error)
{
    if (g_mkdir_with_parents(worker->directory, 0700) != 0)
        return fail_errno(error, "cannot create %s", worker->directory);
    g_autoptr(Json) sent = read_orders(worker, hash, error);
    if (!sent)
        return false;
    const Json *sender = json_object_get(sent, "sender"), *orders = json_object_get(sent, "orders");
    worker->scratch = scratch_root(worker->directory, json_array_get(orders, 0));
    act_as_sender(sender);
    worker->outbox = outbox_open(batch, json_get_text(sender, "public_key"), error);
    if (!worker->outbox || !open_workspaces(worker, orders, error))
        return false;
    for (; !told_to_stop && (worker->order = json_array_get(orders, worker->task));
         worker->task++) {
        do_task(worker);
        if (!outbox_flush(worker->outbox, error))
            return false;
    }
    return outbox_close(worker->outbox, error);
}

static bool work(const Args *args, GString *out, GError **error)
{
    if (!streq(arg_text(args, "version"), MERLINFS_VERSION))
        return fail(error, ENOTSUP, "this node has merlinfs " MERLINFS_VERSION "; install %s on it",
                    arg_text(args, "version"));
    g_autoptr(Pieces) pieces = pieces_open(error);
    if (!pieces)
        return false;
    sigaction(SIGTERM, &(struct sigaction){.sa_handler = on_stop_signal}, NULL);
    g_autofree char *all = scratch_parent(args->ws);
    const char *batch = arg_text(args, "batch");
    g_autofree char *directory = workspace_resolve(args->ws, all, batch, error);
    if (!directory)
        return false;
    Worker worker = {.directory = directory, .pieces = pieces};
    outbox_prune(all, "");
    bool ok = do_batch(&worker, batch, arg_text(args, "orders"), error);
    file_remove_tree(directory, NULL);
    g_free(worker.scratch);
    g_clear_pointer(&worker.workdirs, g_regex_unref);
    g_clear_pointer(&worker.outbox, outbox_free);
    g_clear_pointer(&worker.own, workspace_free);
    g_clear_pointer(&worker.ws, workspace_free);
    g_clear_error(&worker.setup_failure);
    return ok;
}

static bool discard(const Args *args, GString *out, GError **error)
{
    return outbox_discard(arg_text(args, "batch"), error);
}

static const Option discard_options[] = {
    {"batch", OPTION_NAME, POSITIONAL | REQUIRED, "BATCH", "the Ray job that left them"},
    {0},
};

static const Option options[] = {
    {"version", OPTION_NAME, POSITIONAL | REQUIRED, "VERSION", "of the merlinfs that sent it"},
    {"batch", OPTION_NAME, POSITIONAL | REQUIRED, "BATCH", "its Ray job"},
    {"orders", OPTION_NAME, POSITIONAL | REQUIRED, "HASH", "of its list of commands"},
    {0},
};

static const Operation operations[] = {
    {"ray work",
     "What --on ray runs on a node; not for use by hand",
     NULL,
     OP_TERMINAL,
     {options},
     .answer = work},
    {"ray discard",
     "What --on ray runs on a node to remove the outputs it has fetched; not for use by hand",
     NULL,
     OP_TERMINAL,
     {discard_options},
     .answer = discard},
    {0},
};

const Subject ray_worker_subject = {operations};
