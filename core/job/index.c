#include "core/job/index.h"

#include "core/job/journal.h"

/* A process has one workspace, and so one index. */
static struct {
    JournalCursor cursor;
    GTree *entries; /* by id */
} known;

static int compare_ids(const void *a, const void *b, void *unused)
{
    JobId one = *(const JobId *)a, other = *(const JobId *)b;
    return (one > other) - (one < other);
}

static void apply(const JournalLine *line, void *unused)
{
    JobState state = job_state_parse(line->state);
    if (streq(line->state, JOURNAL_REMOVED))
        g_tree_remove(known.entries, &line->id);
    if (state == JOB_STATES)
        return;
    JobIndexEntry *entry = g_tree_lookup(known.entries, &line->id);
    if (!entry) {
        size_t size = strlen(line->command) + 1;
        entry = g_malloc(sizeof *entry + size);
        entry->id = line->id;
        memcpy(entry->command, line->command, size);
        g_tree_insert(known.entries, &entry->id, entry);
    }
    entry->state = state;
    g_strlcpy(entry->time, line->time, sizeof entry->time);
}

/* No line of the journal tells that a supervisor has died. */
static void check_alive(Workspace *ws, JobIndexEntry *entry)
{
    g_autoptr(Job) job = job_load(ws, entry->id, NULL);
    if (job)
        entry->state = job->state;
}

void job_index_each(Workspace *ws, void (*visit)(const JobIndexEntry *, void *), void *data)
{
    if (!known.entries)
        known.entries = g_tree_new_full(compare_ids, NULL, NULL, g_free);
    while (!journal_read(ws, &known.cursor, apply, NULL))
        g_tree_remove_all(known.entries); /* the journal was rewritten, so it is read anew */
    for (GTreeNode *node = g_tree_node_first(known.entries); node; node = g_tree_node_next(node)) {
        JobIndexEntry *entry = g_tree_node_value(node);
        if (entry->state == JOB_RUNNING)
            check_alive(ws, entry);
        visit(entry, data);
    }
}
