#include "core/job/recover.h"

#include "core/base/text.h"
#include "core/hash/hash.h"
#include "core/job/counter.h"
#include "core/job/journal.h"
#include "core/job/pointers.h"

#define RECORD_PRECISION_US 1000 /* of its times */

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
    g_autofree char *artifacts = job_path(job, "artifacts");
    g_autoptr(List) names = record_output_names(&job->record);
    FOR_EACH (const char, name, names) {
        g_autofree char *path = path_join(artifacts, name);
        Hash hash;
        if (!hash_file(path, &hash, NULL) ||
            !streq(hash.hex, record_output_hash(&job->record, name)))
            return false;
    }
    return true;
}

static bool has_lost_outputs(const Job *job, int64_t synced)
{
    if (job->state != JOB_DONE)
        return false;
    bool was_flushed = text_parse_time(job->record.ended) + RECORD_PRECISION_US < synced;
    return !was_flushed && !outputs_are_whole(job);
}

static bool list_as_unfinished(const Job *job, GError **error)
{
    g_autofree char *record = job_path(job, "record");
    g_autofree char *active = store_active_path(job->ws, job->id);
    if (link(record, active) != 0 && errno != EEXIST)
        return fail_errno(error, "cannot create %s", active);
    return true;
}

/* `journalled` is the job's last state in the journal, or NULL. */
static bool restore_job(Job *job, const char *journalled, int64_t synced, GError **error)
{
    const JobRecord *record = &job->record;
    if (has_lost_outputs(job, synced))
        return job_end(job, JOB_LOST, EXIT_LOST,
                       "the machine stopped before its outputs reached the disk; retry it", error);
    if (!record->ended && !list_as_unfinished(job, error))
        return false;
    g_auto(Fd) lock = store_lock(job->ws, error);
    if (lock < 0 || !pointers_add_job_locked(job->ws, job->id, record, error))
        return false;
    JournalLine line = {.time = record->ended ? record->ended : record->submitted,
                        .id = job->id,
                        .state = job_state_names[record->state],
                        .command = record->command};
    return streq(journalled, line.state) || journal_add_locked(job->ws, &line, error);
}

/* Removes what is left of a submission that never reached the disk whole. */
static bool drop_job(const Workspace *ws, JobId id, const char *journalled, GError **error)
{
    g_autofree char *directory = store_job_path(ws, id, NULL);
    g_auto(Fd) lock = store_lock(ws, error);
    if (lock < 0 || !file_remove_tree(directory, error))
        return false;
    if (!journalled || streq(journalled, JOURNAL_REMOVED))
        return true;
    return journal_add_removal_locked(ws, id, error);
}

static bool recover_job(Workspace *ws, JobId id, const char *journalled, int64_t synced,
                        GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(Job) job = job_load(ws, id, &cause);
    if (job)
        return restore_job(job, journalled, synced, error);
    if (cause->code == ENOENT)
        return drop_job(ws, id, journalled, error);
    return fail_with(error, &cause);
}

/* The ids of the jobs that have a directory or are in `states`, in order. */
static List *list_known_jobs(const Workspace *ws, GHashTable *states)
{
    g_autofree char *jobs = path_join(ws->state, "jobs");
    List *names = directory_list(jobs, "");
    g_autoptr(GList) ids = g_hash_table_get_keys(states);
    for (const GList *id = ids; id; id = id->next)
        list_addf(names, JOB_ID, (JobId)GPOINTER_TO_SIZE(id->data));
    list_sort(names);
    return names;
}

bool recover_jobs(Workspace *ws, JobId first, int64_t synced, GError **error)
{
    g_autoptr(GHashTable) states = g_hash_table_new(NULL, NULL);
    Journalled journalled = {.first = first, .states = states};
    g_auto(JournalCursor) cursor = {0};
    journal_read(ws, &cursor, remember, &journalled);
    g_autoptr(List) names = list_known_jobs(ws, states);
    FOR_EACH (const char, name, names) {
        JobId id = job_id_parse(name);
        journalled.highest = MAX(journalled.highest, id);
        if (!id || id < first)
            continue;
        const char *state = g_hash_table_lookup(states, GSIZE_TO_POINTER(id));
        if (!recover_job(ws, id, state, synced, error))
            return false;
    }
    return counter_skip_past(ws, journalled.highest, error);
}
