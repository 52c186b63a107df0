#include "core/runner/removal.h"

#include "core/job/counter.h"
#include "core/job/journal.h"
#include "core/job/pointers.h"
#include "core/plan/link.h"
#include "core/runner/control.h"

#include <stdio.h>

bool job_note_user_locked(const Workspace *ws, JobId id, JobId user, GError **error)
{
    g_autofree char *name = g_strdup_printf(JOB_ID, id);
    return pointer_set_locked(ws, "users", name, user, error);
}

static void add_ids(GHashTable *set, JobIds ids)
{
    for (size_t i = 0; i < ids.count; i++)
        g_hash_table_add(set, GSIZE_TO_POINTER(ids.ids[i]));
}

/* A job of release 0.1.0 left no notes, and a power cut may have taken those of others. So the
 * records of such jobs are read. */
Removal removal_begin(Workspace *ws, bool with_results)
{
    Removal removal = {.with_results = with_results,
                       .used_without_note = g_hash_table_new(NULL, NULL)};
    JobId first_recent = counter_first_recent_id(ws);
    if (first_recent <= 1)
        return removal;
    g_autoptr(List) active = store_list_active(ws);
    FOR_EACH (const char, name, active) {
        JobId id = job_id_parse(name);
        if (id >= first_recent)
            break;
        g_autoptr(Job) job = job_load(ws, id, NULL);
        if (!job || job_has_ended(job))
            continue;
        add_ids(removal.used_without_note, job->record.after);
        add_ids(removal.used_without_note, job->record.children);
    }
    return removal;
}

void removal_clear(Removal *removal)
{
    g_clear_pointer(&removal->used_without_note, g_hash_table_unref);
}

static bool is_in_use(const Removal *removal, const Job *job)
{
    g_autofree char *name = g_strdup_printf(JOB_ID, job->id);
    bool has_parent_at_work = job_is_unfinished(job->ws, job->record.parent);
    return g_hash_table_contains(removal->used_without_note, GSIZE_TO_POINTER(job->id)) ||
           (has_parent_at_work && !removal->by_parent) ||
           pointer_find(job->ws, "users", name, job_is_unfinished);
}

/* `objects/` only lets equal outputs share their blocks, so a name there can go at any time. */
static void remove_objects(const Job *job)
{
    g_autoptr(List) outputs = record_output_names(&job->record);
    FOR_EACH (const char, name, outputs) {
        const char *hash = record_output_hash(&job->record, name);
        g_autofree char *path = path_join(job->ws->state, "objects", hash);
        unlink(path);
    }
}

static void remove_results(const Job *job)
{
    FOR_EACH_WORD (result, job->record.results) {
        g_autofree char *path = path_join(job->ws->state, "results", result);
        unlink(path);
    }
}

/* The directory is moved first, so that the job vanishes at once. A full disk may have no room for
 * that, and removing jobs is the way out of it. */
static bool remove_directory(const Job *job, GError **error)
{
    g_autofree char *directory = job_path(job, NULL);
    g_autofree char *trash = g_strdup_printf("%s/trash/" JOB_ID, job->ws->state, job->id);
    bool is_moved = directory_make_parent(trash, NULL) && rename(directory, trash) == 0;
    return file_remove_tree(is_moved ? trash : directory, error);
}

bool removal_remove(const Removal *removal, Job *job, GError **error)
{
    if (!job_has_ended(job))
        return fail(error, EBUSY, "job " JOB_ID " is still %s; cancel it first", job->id,
                    job_state_names[job->state]);
    if (is_in_use(removal, job))
        return fail(error, EBUSY, "an unfinished job depends on job " JOB_ID "; remove it later",
                    job->id);
    if (!link_wait_briefly(job->ws, job->id, END_PATIENCE_MS))
        return fail(error, EBUSY, "job " JOB_ID " is still being cleaned up; try again", job->id);
    if (!remove_directory(job, error))
        return false;
    g_autofree char *name = g_strdup_printf(JOB_ID, job->id);
    pointer_remove(job->ws, "users", name);
    remove_objects(job);
    if (removal->with_results)
        remove_results(job);
    return journal_add(job, JOURNAL_REMOVED, error);
}

/* Two kinds of children stay: those that the parent took over, which belong to an earlier try, and
 * those that are done, if a later try has taken them over. */
static bool remove_children(const Removal *removal, const Job *parent, GError **error)
{
    bool was_retried =
        parent->state != JOB_DONE && job_latest_try(parent->ws, parent->id) != parent->id;
    for (size_t i = 0; i < parent->record.children.count; i++) {
        g_autoptr(Job) child = job_load(parent->ws, parent->record.children.ids[i], NULL);
        if (!child || child->record.parent != parent->id)
            continue;
        if (was_retried && child->state == JOB_DONE)
            continue;
        if (!remove_children(removal, child, error) || !removal_remove(removal, child, error))
            return false;
    }
    return true;
}

bool job_remove(Job *job, bool with_results, GError **error)
{
    g_auto(Removal) removal = removal_begin(job->ws, with_results);
    bool is_removable = job_has_ended(job) && !is_in_use(&removal, job);
    if (is_removable && !remove_children(&removal, job, error))
        return false;
    return removal_remove(&removal, job, error);
}

void job_discard_child(Job *child)
{
    g_auto(Removal) removal = {.by_parent = true,
                               .used_without_note = g_hash_table_new(NULL, NULL)};
    removal_remove(&removal, child, NULL);
}
