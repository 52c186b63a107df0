/* A job is written in this order, under the store's lock: its record in `active/`, so that any
 * leftovers are found; its directory and environment; then a link to the record, which commits it.
 */
#include "core/runner/submit.h"

#include "core/base/text.h"
#include "core/job/counter.h"
#include "core/job/journal.h"
#include "core/job/limits.h"
#include "core/job/pointers.h"
#include "core/op/parse.h"
#include "core/plan/link.h"
#include "core/plan/plan.h"
#include "core/runner/control.h"
#include "core/runner/launcher.h"

#define MOST_RETRIES 100
#define ENVIRONMENT_LIMIT (8 << 20)

GString *submit_read_environment(const Workspace *ws, JobId id)
{
    g_autofree char *path = store_job_path(ws, id, "env");
    return file_read(path, ENVIRONMENT_LIMIT, NULL);
}

/* Jobs in a row mostly have the same one, and a link costs far less than a file. */
static bool write_environment(const Workspace *ws, JobId id, GError **error)
{
    g_autofree char *path = store_job_path(ws, id, "env");
    g_auto(GStrv) env = workspace_environ(ws);
    g_autoptr(GString) block = g_string_new(NULL);
    FOR_EACH_WORD (variable, env)
        g_string_append_len(block, variable, (gssize)strlen(variable) + 1);
    g_string_append_c(block, '\0'); /* shows that the file is whole */
    g_autoptr(GString) earlier = submit_read_environment(ws, id - 1);
    g_autofree char *earlier_path = store_job_path(ws, id - 1, "env");
    return (earlier && g_string_equal(earlier, block) && link(earlier_path, path) == 0) ||
           file_create(path, block->str, block->len, 0600, error);
}

static void remove_files(const Workspace *ws, JobId id)
{
    g_autofree char *directory = store_job_path(ws, id, NULL);
    g_autofree char *active = store_active_path(ws, id);
    file_remove_tree(directory, NULL);
    unlink(active);
    counter_release(ws, id);
}

void submit_discard(const Workspace *ws, JobId id)
{
    g_auto(Fd) lock = store_try_lock(ws);
    g_autoptr(GError) cause = NULL;
    g_autoptr(Job) job = job_load((Workspace *)ws, id, &cause);
    if (lock < 0 || job || cause->code != ENOENT || !store_is_active(ws, id))
        return;
    /* It may have been deleted by hand, and then lists and waiters still know it. */
    journal_add_locked(ws, &(JournalLine){.id = id, .state = JOURNAL_REMOVED, .command = "-"},
                       NULL);
    remove_files(ws, id);
}

static bool write_job(const Workspace *ws, JobId id, Json *record, GError **error)
{
    g_autofree char *active = store_active_path(ws, id);
    g_autofree char *directory = store_job_path(ws, id, NULL);
    g_autofree char *committed = store_job_path(ws, id, "record");
    g_autoptr(GString) line = g_string_new(NULL);
    json_append(line, record, JSON_COMPACT);
    if (!file_create(active, line->str, line->len, 0600, error))
        return false;
    if (mkdir(directory, 0755) != 0) {
        fail_errno(error, "cannot create %s", directory);
        unlink(active);
        return false;
    }
    if (write_environment(ws, id, error) &&
        (link(active, committed) == 0 || fail_errno(error, "cannot create %s", committed)))
        return true;
    remove_files(ws, id);
    return false;
}

static bool point(const Workspace *ws, const char *group, const char *name, JobId id,
                  GError **error)
{
    return pointer_follow(ws, group, name) >= id || pointer_set_locked(ws, group, name, id, error);
}

bool submit_point_to(const Workspace *ws, JobId id, const Json *record, GError **error)
{
    const char *place = json_get_text(record, "place"), *label = json_get_text(record, "label");
    if (json_get_int(record, "parent"))
        return true;
    return point(ws, "last", "", id, error) && (!place || point(ws, "last", place, id, error)) &&
           (!label || point(ws, "labels", label, id, error));
}

static bool announce(const Workspace *ws, JobId id, const Json *record, GError **error)
{
    const Json *after = json_object_get(record, "after");
    for (size_t i = 0; i < json_array_size(after); i++)
        if (!job_note_user_locked(ws, json_integer_value(json_array_get(after, i)), id, error))
            return false;
    JournalLine line = {json_get_text(record, "submitted"), id, "queued",
                        json_get_text(record, "command")};
    return submit_point_to(ws, id, record, error) && journal_add_locked(ws, &line, error);
}

static mode_t current_umask(void)
{
    static int mask = -1;
    if (mask < 0)
        umask((mode_t)(mask = (int)umask(077)));
    return (mode_t)mask;
}

static Json *new_record(const Args *args, Json *extra)
{
    g_autoptr(List) words = args_to_words(args, false);
    g_autoptr(List) brief = args_to_words(args, true);
    g_autoptr(List) after = arg_split(args, "after");
    g_autofree char *command = text_join_words(list_words(brief));
    g_autofree char *place = args_place(args);
    g_autofree char *now = text_time(g_get_real_time());
    bool in_mount = args->ws->mount_point && path_below(args->cwd, args->ws->mount_point);
    Json *ids = json_array();
    FOR_EACH (const char, id, after)
        json_array_append_new(ids, json_integer(job_id_parse(id)));
    Json *record = json_pack("{ss ss so so ss so sn so sI si ss}", "state", "queued", "command",
                             command, "words", json_from_words(list_words(words)), "directory",
                             json_text(in_mount ? args->ws->root : args->cwd), "place", place,
                             "label", json_text(arg_text(args, "label")), "parent", "after", ids,
                             "priority", (json_int_t)arg_int(args, "priority"), "umask",
                             (int)current_umask(), "submitted", now);
    g_autofree char *nonce = g_strdup_printf("%08x%08x", g_random_int(), g_random_int());
    json_set_text(record, "nonce", nonce);
    json_set_text(record, "root", args->ws->root);
    if (extra)
        json_object_update(record, extra);
    return record;
}

/* A link of a chain is the same work as that command by itself, whatever it comes after. */
static bool is_same_work(const Json *one, const Json *other)
{
    bool in_chain = json_get_int(one, "parent") || json_get_int(other, "parent");
    g_autoptr(List) commands = list_new();
    for (int i = 0; i < 2; i++) {
        g_autoptr(List) words = json_to_list(json_object_get(i ? other : one, "words"));
        for (guint at = words->len; in_chain && at--;)
            if (streq(words->pdata[at], "--after") && at + 1 < words->len)
                g_ptr_array_remove_range(words, at, 2);
        g_ptr_array_add(commands, text_join_words(list_words(words)));
    }
    return streq(commands->pdata[0], commands->pdata[1]);
}

static JobId find_twin(Workspace *ws, const Json *record)
{
    g_autoptr(List) active = store_list_active(ws);
    FOR_EACH (const char, name, active) {
        g_autoptr(Job) job = job_load(ws, job_id_parse(name), NULL);
        if (job && !job_has_ended(job) && !json_object_get(job->record, "cancel") &&
            is_same_work(job->record, record))
            return job->id;
    }
    return 0;
}

/* The caller holds `lock`. */
static JobId store_job(const Args *args, int lock, Json *record, Demand demand, GError **error)
{
    JobId twin = args->op->flags & OP_ONCE ? find_twin(args->ws, record) : 0;
    if (twin)
        return twin;
    JobId id = counter_take_id(args->ws, lock, demand, error);
    if (!id || !write_job(args->ws, id, record, error))
        return 0;
    if (announce(args->ws, id, record, error))
        return id;
    remove_files(args->ws, id);
    return 0;
}

JobId submit_child(const Job *parent, const Args *args, guint descendants, Json *extra,
                   GError **error)
{
    g_autoptr(Json) record = new_record(args, extra);
    FOR_EACH_WORD (key, WORDS("limits", "launcher"))
        json_object_set(record, key, json_object_get(parent->record, key));
    g_auto(Fd) lock = store_lock(args->ws, error);
    Demand demand = {.descendants = descendants, .is_exempt = true};
    return lock < 0 ? 0 : store_job(args, lock, record, demand, error);
}

/* Its processes are started first, so that a job which could not run is not stored. */
static JobId store_own_job(const Args *args, guint descendants, Json *extra, GError **error)
{
    Workspace *ws = args->ws;
    g_autoptr(Json) record = new_record(args, extra);
    g_autoptr(Json) limits = limits_read();
    g_autofree char *launcher = limits_name(limits);
    json_object_set(record, "limits", limits);
    json_set_text(record, "launcher", launcher);
    g_auto(Fd) lock = store_lock(ws, error);
    if (lock < 0)
        return 0;
    if (ws->may_submit && !ws->may_submit())
        return fail(error, EINTR, "the submission was interrupted, and no job was made");
    if (!launcher_provide(ws, launcher, error) || !link_provide(ws, error))
        return 0;
    bool makes_room = args->op->flags & OP_MAKES_ROOM;
    Demand demand = {.descendants = descendants, .is_exempt = makes_room};
    return store_job(args, lock, record, demand, error);
}

/* A recovery rebuilds all else from these. The job may have ended, or even be gone, by now. */
static bool flush_job(const Workspace *ws, JobId id, GError **error)
{
    FOR_EACH_WORD (name, WORDS("env", "record", ".", "..")) {
        g_autofree char *path = store_job_path(ws, id, name);
        g_autoptr(GError) cause = NULL;
        if (!file_flush(path, &cause) && cause->code != ENOENT)
            return fail_with(error, &cause);
    }
    return true;
}

/* Replaces `last` and labels by ids. */
static bool pin_dependencies(Args *args, GError **error)
{
    g_autoptr(List) names = arg_split(args, "after");
    arg_set(args, "after", NULL);
    FOR_EACH (const char, name, names) {
        g_autoptr(Job) job = job_find(args->ws, name, error);
        if (!job)
            return false;
        g_autofree char *id = g_strdup_printf(JOB_ID, job->id);
        arg_add(args, "after", id);
    }
    return true;
}

JobId submit_job(const Args *typed, Json *extra, GError **error)
{
    g_autoptr(Args) args = args_copy(typed);
    arg_set(args, "detach", NULL);
    if (arg_int(args, "retries") < 0 || arg_int(args, "retries") > MOST_RETRIES)
        return fail_syntax(error, "--retries takes 0 to %d", MOST_RETRIES);
    if (arg_given(args, "timeout") && arg_seconds(args, "timeout") <= 0)
        return fail_syntax(error, "--timeout must be above 0; leave it out for no limit");
    guint descendants = 0;
    if (!workspace_read_env(args->ws, error) || !pin_dependencies(args, error) ||
        !plan_check_and_count(args, &descendants, error) || !store_open(args->ws, true, error))
        return 0;
    JobId id = store_own_job(args, descendants, extra, error);
    /* A command that waits for its job has promised nothing yet, and goes down with the machine. */
    bool gives_id = arg_flag(typed, "detach") || args->ws->mount_point || extra;
    if (!id || !gives_id || flush_job(args->ws, id, error))
        return id;
    job_withdraw(args->ws, id, error);
    return 0;
}

/* In a workspace that was moved or copied since, a job's paths mean the files that are here. A path
 * is a whole word, or follows the @ of an input. */
static char *in_present_root(const Job *job, const char *word)
{
    const char *root = job_text(job, "root");
    if (!root || !word || streq(root, job->ws->root))
        return g_strdup(word);
    const char *path = *word != '/' && strchr(word, '@') ? strchr(word, '@') + 1 : word;
    const char *rest = path_below(path, root);
    return rest ? g_strdup_printf("%.*s%s/%s", (int)(path - word), word, job->ws->root, rest)
                : g_strdup(word);
}

Args *job_args(const Job *job, GError **error)
{
    g_autoptr(List) stored = json_to_list(json_object_get(job->record, "words"));
    g_autoptr(List) words = list_new();
    FOR_EACH (const char, word, stored)
        g_ptr_array_add(words, in_present_root(job, word));
    g_autofree char *directory = in_present_root(job, job_text(job, "directory"));
    return parse_command(job->ws, directory, list_words(words), error);
}
