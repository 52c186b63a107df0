#include "core/job/recover.h"

#include "core/base/text.h"
#include "core/hash/hash.h"
#include "core/job/counter.h"
#include "core/job/journal.h"
#include "core/runner/submit.h"

typedef struct {
    JobId first;
    JobId highest;
    GHashTable *states; /* of the jobs from `first` on, as journalled */
} Journalled;

static void remember(const JournalLine *line, void *data)
{
    Journalled *journalled = data;
    journalled->highest = MAX(journalled->highest, line->id);
    if (line->id >= journalled->first)
        g_hash_table_insert(journalled->states, GSIZE_TO_POINTER(line->id),
                            (void *)g_intern_string(line->state));
}

static bool outputs_are_whole(const Job *job)
{
    const char *name = NULL;
    Json *expected = NULL;
    g_autofree char *artifacts = job_path(job, "artifacts");
    json_object_foreach (json_object_get(job->record, "outputs"), name, expected) {
        g_autofree char *path = path_join(artifacts, name);
        Hash hash;
        if (!hash_file(path, &hash, NULL) || !streq(hash.hex, json_string_value(expected)))
            return false;
    }
    return true;
}

static bool recover_job(Job *job, const char *journalled, int64_t synced, GError **error)
{
    g_autofree char *record = job_path(job, "record");
    g_autofree char *active = store_active_path(job->ws, job->id);
    /* A millisecond's margin, since that is the precision of the record. */
    bool in_doubt =
        job->state == JOB_DONE && text_parse_time(job_text(job, "ended")) + 1000 >= synced;
    if (in_doubt && !outputs_are_whole(job))
        return job_end(job, JOB_LOST, EXIT_LOST,
                       "the machine stopped before its outputs reached the disk; retry it", error);
    if (!job_text(job, "ended") && link(record, active) != 0 && errno != EEXIST)
        return fail_errno(error, "cannot create %s", active);
    const char *state = job_text(job, "state");
    JournalLine line = {job_text(job, job_text(job, "ended") ? "ended" : "submitted"), job->id,
                        state, job_text(job, "command")};
    g_auto(Fd) lock = store_lock(job->ws, error);
    return lock >= 0 && submit_point_to(job->ws, job->id, job->record, error) &&
           (streq(journalled, state) || journal_add_locked(job->ws, &line, error));
}

/* What is left of a submission that never reached the disk whole. */
static bool drop_job(const Workspace *ws, JobId id, const char *journalled, GError **error)
{
    g_autofree char *directory = store_job_path(ws, id, NULL);
    g_auto(Fd) lock = store_lock(ws, error);
    return lock >= 0 && file_remove_tree(directory, error) &&
           (!journalled || streq(journalled, JOURNAL_REMOVED) ||
            journal_add_locked(ws, &(JournalLine){NULL, id, JOURNAL_REMOVED, "-"}, error));
}

bool recover_jobs(Workspace *ws, JobId first, int64_t synced, GError **error)
{
    g_autoptr(GHashTable) states = g_hash_table_new(NULL, NULL);
    Journalled journalled = {first, 0, states};
    g_auto(JournalCursor) cursor = {0};
    journal_read(ws, &cursor, remember, &journalled);
    g_autofree char *jobs = path_join(ws->state, "jobs");
    g_autoptr(List) names = directory_list(jobs, "");
    g_autoptr(GList) ids = g_hash_table_get_keys(states);
    for (const GList *id = ids; id; id = id->next)
        list_addf(names, JOB_ID, (JobId)GPOINTER_TO_SIZE(id->data));
    list_sort(names);
    FOR_EACH (const char, name, names) {
        JobId id = job_id_parse(name);
        journalled.highest = MAX(journalled.highest, id);
        if (!id || id < first)
            continue;
        g_autoptr(GError) cause = NULL;
        g_autoptr(Job) job = job_load(ws, id, &cause);
        const char *state = g_hash_table_lookup(states, GSIZE_TO_POINTER(id));
        if (!job && cause->code != ENOENT)
            return fail_with(error, &cause);
        if (!(job ? recover_job(job, state, synced, error) : drop_job(ws, id, state, error)))
            return false;
    }
    return counter_skip_past(ws, journalled.highest, error);
}
