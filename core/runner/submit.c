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
#include "core/runner/control.h"
#include "core/runner/launcher.h"
#include "core/runner/removal.h"

#define MOST_RETRIES 100
#define ENVIRONMENT_LIMIT (8 << 20)

/* The file has a NUL after each variable, and one more that shows it to be whole. */
static GString *read_environment_file(const Workspace *ws, JobId id)
{
    g_autofree char *path = store_job_path(ws, id, "env");
    return file_read(path, ENVIRONMENT_LIMIT, NULL);
}

static bool is_whole_environment(const GString *block)
{
    if (!block || !block->len || block->str[block->len - 1] != '\0')
        return false;
    return block->len == 1 || block->str[block->len - 2] == '\0';
}

GStrv job_read_environment(const Job *job)
{
    g_autoptr(GString) block = read_environment_file(job->ws, job->id);
    if (!is_whole_environment(block))
        return NULL;
    g_autoptr(List) variables = list_new();
    for (const char *variable = block->str; *variable; variable += strlen(variable) + 1)
        list_add(variables, variable);
    return g_strdupv((GStrv)list_words(variables));
}

/* Jobs in a row mostly have the same environment, and a link costs far less than a file. */
static bool write_environment(const Workspace *ws, JobId id, GError **error)
{
    g_autofree char *path = store_job_path(ws, id, "env");
    g_auto(GStrv) env = workspace_environ(ws);
    g_autoptr(GString) block = g_string_new(NULL);
    FOR_EACH_WORD (variable, env)
        g_string_append_len(block, variable, (gssize)strlen(variable) + 1);
    g_string_append_c(block, '\0');
    g_autoptr(GString) earlier = read_environment_file(ws, id - 1);
    g_autofree char *earlier_path = store_job_path(ws, id - 1, "env");
    if (earlier && g_string_equal(earlier, block) && link(earlier_path, path) == 0)
        return true;
    return file_create(path, block->str, block->len, 0600, error);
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
    /* The job may have been deleted by hand, and then lists and waiters still know it. */
    journal_add_removal_locked(ws, id, NULL);
    remove_files(ws, id);
}

static bool commit(const Workspace *ws, JobId id, const char *active, GError **error)
{
    g_autofree char *record = store_job_path(ws, id, "record");
    return link(active, record) == 0 || fail_errno(error, "cannot create %s", record);
}

static bool write_job(const Workspace *ws, JobId id, const JobRecord *record, GError **error)
{
    g_autofree char *active = store_active_path(ws, id);
    g_autofree char *directory = store_job_path(ws, id, NULL);
    g_autoptr(GString) line = record_first_line(record);
    if (!file_create(active, line->str, line->len, 0600, error))
        return false;
    if (mkdir(directory, 0755) != 0) {
        fail_errno(error, "cannot create %s", directory);
        unlink(active);
        return false;
    }
    if (write_environment(ws, id, error) && commit(ws, id, active, error))
        return true;
    remove_files(ws, id);
    return false;
}

/* Makes a committed job known to its dependencies, the pointers and the journal. */
static bool announce(const Workspace *ws, JobId id, const JobRecord *record, GError **error)
{
    for (size_t i = 0; i < record->after.count; i++)
        if (!job_note_user_locked(ws, record->after.ids[i], id, error))
            return false;
    JournalLine line = {
        .time = record->submitted, .id = id, .state = "queued", .command = record->command};
    return pointers_add_job_locked(ws, id, record, error) && journal_add_locked(ws, &line, error);
}

static JobIds parse_ids(const List *names, GPtrArray *pool)
{
    JobId *ids = pool_add(pool, g_new(JobId, names->len), g_free);
    for (guint i = 0; i < names->len; i++)
        ids[i] = job_id_parse(names->pdata[i]);
    return (JobIds){.count = names->len, .ids = ids};
}

/* The record of a command that is submitted now. It points into `pool` and `args`. */
static JobRecord describe(const Args *args, GPtrArray *pool)
{
    const Workspace *ws = args->ws;
    List *words = pool_add(pool, args_to_words(args, false), (GDestroyNotify)g_ptr_array_unref);
    g_autoptr(List) brief = args_to_words(args, true);
    g_autoptr(List) after = arg_split(args, "after");
    char *nonce = g_strdup_printf("%08x%08x", g_random_int(), g_random_int());
    bool is_in_mount = ws->mount_point && path_below(args->cwd, ws->mount_point);
    return (JobRecord){
        .command = pool_add(pool, text_join_words(list_words(brief)), g_free),
        .words = list_words(words),
        .directory = is_in_mount ? ws->root : args->cwd,
        .root = ws->root,
        .place = pool_add(pool, args_place(args), g_free),
        .label = arg_text(args, "label"),
        .after = parse_ids(after, pool),
        .priority = (int)arg_int(args, "priority"),
        .submitted = pool_add(pool, text_time(g_get_real_time()), g_free),
        .nonce = pool_add(pool, nonce, g_free),
        .umask = file_umask(),
    };
}

static char *join_without_dependencies(Words command)
{
    g_autoptr(List) words = list_of(command);
    for (guint i = words->len; i--;)
        if (streq(words->pdata[i], "--after") && i + 1 < words->len)
            g_ptr_array_remove_range(words, i, 2);
    return text_join_words(list_words(words));
}

/* A link of a chain is the same work as that command by itself, whatever it comes after. */
static bool is_same_work(const JobRecord *one, const JobRecord *other)
{
    if (!one->parent && !other->parent)
        return g_strv_equal(one->words, other->words);
    g_autofree char *command = join_without_dependencies(one->words);
    g_autofree char *other_command = join_without_dependencies(other->words);
    return streq(command, other_command);
}

static JobId find_unfinished_equal(Workspace *ws, const JobRecord *record)
{
    g_autoptr(List) active = store_list_active(ws);
    FOR_EACH (const char, name, active) {
        g_autoptr(Job) job = job_load(ws, job_id_parse(name), NULL);
        if (!job || job_has_ended(job) || job->record.cancel)
            continue;
        if (is_same_work(&job->record, record))
            return job->id;
    }
    return 0;
}

/* The caller holds `lock`. */
static JobId store_job(const Args *args, int lock, const JobRecord *record, Demand demand,
                       GError **error)
{
    JobId equal = args->op->flags & OP_ONCE ? find_unfinished_equal(args->ws, record) : 0;
    if (equal)
        return equal;
    JobId id = counter_take_id(args->ws, lock, demand, error);
    if (!id || !write_job(args->ws, id, record, error))
        return 0;
    if (announce(args->ws, id, record, error))
        return id;
    remove_files(args->ws, id);
    return 0;
}

JobId submit_child(const Job *parent, const Child *child, JobId retry_of, GError **error)
{
    g_autoptr(GPtrArray) pool = pool_new();
    JobRecord record = describe(child->args, pool);
    record.parent = parent->id;
    record.title = child->title;
    record.held = child->waits_for_release;
    record.retry_of = retry_of;
    record.limits = parent->record.limits;
    record.launcher = parent->record.launcher;
    g_auto(Fd) lock = store_lock(child->args->ws, error);
    if (lock < 0)
        return 0;
    Demand demand = {.descendants = child->descendants, .is_exempt = true};
    return store_job(child->args, lock, &record, demand, error);
}

/* The launcher and the runner are started first, so that a job which could not run is not stored.
 */
static JobId store_top_job(const Args *args, guint descendants, const Job *retried, GError **error)
{
    Workspace *ws = args->ws;
    g_autoptr(GPtrArray) pool = pool_new();
    JobRecord record = describe(args, pool);
    g_autoptr(Json) limits = limits_read();
    g_autofree char *launcher = limits_name(limits);
    record.retry_of = retried ? retried->id : 0;
    record.limits = limits;
    record.launcher = launcher;
    g_auto(Fd) lock = store_lock(ws, error);
    if (lock < 0)
        return 0;
    if (ws->may_submit && !ws->may_submit())
        return fail(error, EINTR, "the submission was interrupted, and no job was made");
    if (!launcher_provide(ws, launcher, error) || !link_provide(ws, error))
        return 0;
    bool makes_room = args->op->flags & OP_MAKES_ROOM;
    Demand demand = {.descendants = descendants, .is_exempt = makes_room};
    return store_job(args, lock, &record, demand, error);
}

/* A recovery rebuilds all else from these files. The job may have ended, or even be gone, by now.
 */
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

static bool check_common_options(const Args *args, GError **error)
{
    if (arg_int(args, "retries") < 0 || arg_int(args, "retries") > MOST_RETRIES)
        return fail_syntax(error, "--retries takes 0 to %d", MOST_RETRIES);
    if (arg_given(args, "timeout") && arg_seconds(args, "timeout") <= 0)
        return fail_syntax(error, "--timeout must be above 0; leave it out for no limit");
    return true;
}

JobId submit_job(const Args *typed, const Job *retried, GError **error)
{
    g_autoptr(Args) args = args_copy(typed);
    arg_set(args, "detach", NULL);
    guint descendants = 0;
    if (!check_common_options(args, error) || !workspace_read_env(args->ws, error) ||
        !pin_dependencies(args, error) || !plan_check_and_count(args, &descendants, error) ||
        !store_open(args->ws, true, error))
        return 0;
    JobId id = store_top_job(args, descendants, retried, error);
    if (!id)
        return 0;
    /* A command that waits for its job has promised nothing yet, and goes down with the machine. */
    bool gives_id = arg_flag(typed, "detach") || args->ws->mount_point || retried;
    if (gives_id && !flush_job(args->ws, id, error)) {
        job_withdraw(args->ws, id, error);
        return 0;
    }
    return id;
}

/* In a workspace that was moved or copied since, a job's paths mean the files that are here. A path
 * is a whole word, or follows the @ of an input. */
static char *in_present_root(const Job *job, const char *word)
{
    const char *old_root = job->record.root;
    if (!old_root || !word || streq(old_root, job->ws->root))
        return g_strdup(word);
    const char *at_sign = *word == '/' ? NULL : strchr(word, '@');
    const char *path = at_sign ? at_sign + 1 : word;
    const char *rest = path_below(path, old_root);
    if (!rest)
        return g_strdup(word);
    return g_strdup_printf("%.*s%s/%s", (int)(path - word), word, job->ws->root, rest);
}

Args *job_args(const Job *job, GError **error)
{
    g_autoptr(List) words = list_new();
    FOR_EACH_WORD (word, job->record.words)
        g_ptr_array_add(words, in_present_root(job, word));
    g_autofree char *directory = in_present_root(job, job->record.directory);
    return parse_command(job->ws, directory, list_words(words), error);
}
