#include "core/runner/control.h"

#include "core/job/counter.h"
#include "core/job/journal.h"
#include "core/job/pointers.h"
#include "core/plan/link.h"
#include "core/runner/submit.h"

#include <signal.h>
#include <stdio.h>

#define QUEUED_CANCEL_PATIENCE_MS 100

/* The id in the lock means another process here if the job runs in another pid namespace. */
static void signal_supervisor(const Job *job)
{
    pid_t pid = job_supervisor(job);
    g_autofree char *path = g_strdup_printf("/proc/%d/comm", pid);
    g_autofree char *name = pid ? file_read_value(path) : NULL;
    if (streq(name, SUPERVISOR_NAME))
        kill(pid, SIGTERM);
}

/* The request is stored first. A supervisor reads the record after it has taken its lock, so either
 * it sees the request or we see its lock. */
static bool request_cancel(Job *job, GError **error)
{
    if (!job_note(job, json_pack("{sb}", "cancel", true), error))
        return false;
    bool ok = true;
    if (!job_own(job, false, NULL))
        signal_supervisor(job);
    else if (job->state == JOB_QUEUED)
        ok = job_end(job, JOB_CANCELLED, EXIT_CANCELLED, NULL, error);
    fd_close(&job->fd);
    link_look(job->ws, job->id);
    return ok;
}

bool job_answers_for(const Job *parent, const Job *child)
{
    JobId first = json_get_int(child->record, "parent");
    g_autoptr(Job) other = first != parent->id ? job_load(parent->ws, first, NULL) : NULL;
    return first && (!other || job_has_ended(other));
}

/* A live parent ends its children itself. */
static bool cancel_children(const Job *parent, GError **error)
{
    const Json *children = json_object_get(parent->record, "children");
    for (size_t i = json_array_size(children); i--;) {
        g_autoptr(Job) child =
            job_load(parent->ws, json_integer_value(json_array_get(children, i)), NULL);
        if (child && !job_has_ended(child) && job_answers_for(parent, child) &&
            !request_cancel(child, error))
            return false;
    }
    return true;
}

bool job_cancel(Job *job, GError **error)
{
    if (job_has_ended(job))
        return job->state != JOB_LOST || cancel_children(job, error);
    if (!request_cancel(job, error))
        return false;
    /* One that had not started should read as cancelled as soon as we return. */
    if (job->state == JOB_QUEUED)
        link_wait_briefly(job->ws, job->id, QUEUED_CANCEL_PATIENCE_MS);
    return true;
}

void job_release(Workspace *ws, JobId id)
{
    g_autoptr(Job) child = job_load(ws, id, NULL);
    if (child && job_update(child, &(JobChange){.release = true}, NULL))
        link_look(ws, id);
}

void job_withdraw(Workspace *ws, JobId id, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(Job) job = job_load(ws, id, &cause);
    if (job && !job_has_ended(job) && request_cancel(job, &cause))
        g_prefix_error(error, "job " JOB_ID " is cancelled: ", id);
    else
        g_prefix_error(error, "job " JOB_ID " was submitted, but: ", id);
}

static JobId latest_try(const Workspace *ws, JobId id)
{
    g_autofree char *name = g_strdup_printf(JOB_ID, id);
    JobId again = pointer_follow(ws, "retries", name);
    return again > id ? latest_try(ws, again) : id;
}

void job_note_retry(const Workspace *ws, JobId earlier, JobId again)
{
    g_autofree char *name = g_strdup_printf(JOB_ID, earlier);
    pointer_set(ws, "retries", name, again, NULL);
}

JobId job_retry(const Job *job, GError **error)
{
    if (!job_has_ended(job))
        return fail(error, EBUSY, "job " JOB_ID " is still %s; wait for it, or cancel it first",
                    job->id, job_state_names[job->state]);
    g_autoptr(Args) args = job_args(job, error);
    if (!args)
        return 0;
    /* A dependency that was itself retried is replaced by that try. */
    g_autoptr(List) after = arg_split(args, "after");
    arg_set(args, "after", NULL);
    FOR_EACH (const char, name, after) {
        g_autoptr(Job) dependency =
            job_load(job->ws, latest_try(job->ws, job_id_parse(name)), NULL);
        if (dependency && dependency->state > JOB_DONE)
            return fail(error, EINVAL,
                        "job " JOB_ID " comes after job " JOB_ID ", which is %s; retry that first",
                        job->id, dependency->id, job_state_names[dependency->state]);
        g_autofree char *id = dependency ? g_strdup_printf(JOB_ID, dependency->id) : NULL;
        if (id)
            arg_add(args, "after", id);
    }
    g_autoptr(Json) extra = json_pack("{sI}", "retry_of", (json_int_t)job->id);
    JobId id = submit_job(args, extra, error);
    if (id) {
        job_note_retry(job->ws, job->id, id);
        link_look(job->ws, id);
    }
    return id;
}

bool job_note_user_locked(const Workspace *ws, JobId id, JobId user, GError **error)
{
    g_autofree char *name = g_strdup_printf(JOB_ID, id);
    return pointer_set_locked(ws, "users", name, user, error);
}

static bool is_unfinished(const Workspace *ws, JobId id)
{
    return job_is_unfinished((Workspace *)ws, id);
}

static bool is_in_use(const Job *job, GHashTable *used_by_old)
{
    g_autofree char *name = g_strdup_printf(JOB_ID, job->id);
    return g_hash_table_contains(used_by_old, GSIZE_TO_POINTER(job->id)) ||
           is_unfinished(job->ws, json_get_int(job->record, "parent")) ||
           pointer_find(job->ws, "users", name, is_unfinished);
}

GHashTable *jobs_used_by_old(Workspace *ws)
{
    GHashTable *ids = g_hash_table_new(NULL, NULL);
    JobId first_recent = counter_first_recent_id(ws);
    g_autoptr(List) active = first_recent > 1 ? store_list_active(ws) : NULL;
    FOR_EACH (const char, name, active) {
        if (job_id_parse(name) >= first_recent)
            break;
        g_autoptr(Job) job = job_load(ws, job_id_parse(name), NULL);
        FOR_EACH_WORD (key, job && !job_has_ended(job) ? WORDS("after", "children") : NULL) {
            const Json *others = json_object_get(job->record, key);
            for (size_t i = 0; i < json_array_size(others); i++)
                g_hash_table_add(ids,
                                 GSIZE_TO_POINTER(json_integer_value(json_array_get(others, i))));
        }
    }
    return ids;
}

/* `objects/` only lets equal outputs share their blocks, so a name can go at any time. */
static void remove_shared_names(const Job *job, bool with_results)
{
    const char *name = NULL;
    Json *hash = NULL;
    json_object_foreach (json_object_get(job->record, "outputs"), name, hash) {
        g_autofree char *path = path_join(job->ws->state, "objects", json_string_value(hash));
        unlink(path);
    }
    g_autoptr(List) results =
        json_to_list(with_results ? json_object_get(job->record, "results") : NULL);
    FOR_EACH (const char, result, results) {
        g_autofree char *path = path_join(job->ws->state, "results", result);
        unlink(path);
    }
}

/* Those that it took over belong to an earlier try, and a later try has taken those that are done.
 */
static bool remove_children(const Job *parent, GHashTable *used_by_old, bool with_results,
                            GError **error)
{
    const Json *children = json_object_get(parent->record, "children");
    bool retried = latest_try(parent->ws, parent->id) != parent->id && parent->state != JOB_DONE;
    for (size_t i = 0; i < json_array_size(children); i++) {
        g_autoptr(Job) child =
            job_load(parent->ws, json_integer_value(json_array_get(children, i)), NULL);
        if (!child || json_get_int(child->record, "parent") != parent->id ||
            (retried && child->state == JOB_DONE))
            continue;
        if (!remove_children(child, used_by_old, with_results, error) ||
            !job_remove_unless(child, used_by_old, with_results, error))
            return false;
    }
    return true;
}

bool job_remove_unless(Job *job, GHashTable *used_by_old, bool with_results, GError **error)
{
    if (!job_has_ended(job))
        return fail(error, EBUSY, "job " JOB_ID " is still %s; cancel it first", job->id,
                    job_state_names[job->state]);
    if (is_in_use(job, used_by_old))
        return fail(error, EBUSY, "an unfinished job depends on job " JOB_ID "; remove it later",
                    job->id);
    if (store_is_active(job->ws, job->id) &&
        !link_wait_briefly(job->ws, job->id, QUEUED_CANCEL_PATIENCE_MS))
        return fail(error, EBUSY, "job " JOB_ID " is still being cleaned up; try again", job->id);
    g_autofree char *directory = job_path(job, NULL);
    g_autofree char *trash = g_strdup_printf("%s/trash/" JOB_ID, job->ws->state, job->id);
    /* On a full disk there is no room to set it aside, and removing is the way out. */
    bool aside = directory_make_parent(trash, NULL) && rename(directory, trash) == 0;
    if (!file_remove_tree(aside ? trash : directory, error))
        return false;
    g_autofree char *name = g_strdup_printf(JOB_ID, job->id);
    pointer_remove(job->ws, "users", name);
    remove_shared_names(job, with_results);
    return journal_add(job, JOURNAL_REMOVED, error);
}

bool job_remove(Job *job, bool with_results, GError **error)
{
    g_autoptr(GHashTable) used_by_old = jobs_used_by_old(job->ws);
    bool removable = job_has_ended(job) && !is_in_use(job, used_by_old);
    return (!removable || remove_children(job, used_by_old, with_results, error)) &&
           job_remove_unless(job, used_by_old, with_results, error);
}
