#include "fs/watch/snapshot.h"

#include "core/hash/hash.h"
#include "core/job/journal.h"
#include "fs/watch/events.h"

#define GROWING "growing " /* begins the fingerprint of a log that is not finished */

static void append_stamp(GString *out, const char *path)
{
    struct stat info = {0};
    stat(path, &info);
    /* An empty file and a missing one are the same to a reader of the tree. */
    if (info.st_size)
        g_string_append_printf(out, "%s %jd %jd.%ld ", path, (intmax_t)info.st_size,
                               (intmax_t)info.st_mtim.tv_sec, info.st_mtim.tv_nsec);
}

/* A view that is too slow to show is taken to change with its sources. If it names none, it changes
 * with the newest job of its place, or outside a place with any job. */
static void stamp_slow_view(const TreeEntry *entry, GString *out)
{
    if (entry->pattern->view.sources) {
        g_autoptr(List) sources = entry->pattern->view.sources(entry->args);
        FOR_EACH (const char, source, sources)
            hash_append_stamp(out, source);
        return;
    }
    if (!entry->directory->is_place) {
        g_autofree char *journal = journal_path(entry->args->ws);
        append_stamp(out, journal);
        return;
    }
    JobId job = entry_job(entry);
    FOR_EACH_WORD (name, WORDS("record", "progress")) {
        g_autofree char *path = store_job_path(entry->args->ws, job, name);
        append_stamp(out, path);
    }
}

static bool is_growing_log(const TreeEntry *entry)
{
    return streq(entry->pattern->name, "log") &&
           job_is_unfinished(entry->args->ws, entry_job(entry));
}

static char *take_fingerprint(const TreeEntry *entry)
{
    if (entry->target)
        return g_strdup(hash_text(entry->target).hex);
    const View *view = &entry->pattern->view;
    bool is_slow = view->flags & VIEW_SLOW;
    g_autoptr(GString) text = view->file || is_slow ? g_string_new(NULL) : entry_show(entry);
    g_autofree char *real_path = view->file ? view->file(entry->args) : NULL;
    if (real_path)
        append_stamp(text, real_path);
    if (is_slow)
        stamp_slow_view(entry, text);
    Hash hash = hash_bytes(text->str, text->len);
    if (real_path && is_growing_log(entry))
        return g_strconcat(GROWING, hash.hex, NULL);
    return g_strdup(hash.hex);
}

/* Whether watchers hear its content change. */
static bool is_live(const Pattern *pattern)
{
    const View *view = &pattern->view;
    return view->flags & VIEW_LIVE || view->link || view->file || view->store ||
           streq(pattern->name, "status");
}

static void add_name(GVariantBuilder *snapshot, const TreeEntry *directory, const Pattern *child,
                     const char *name)
{
    if (!is_live(child)) {
        g_variant_builder_add(snapshot, "{ss}", name, "");
        return;
    }
    g_autoptr(TreeEntry) entry = entry_child(directory, name);
    if (!entry)
        return;
    g_autofree char *fingerprint = take_fingerprint(entry);
    g_variant_builder_add(snapshot, "{ss}", name, fingerprint);
}

static void add_members(GVariantBuilder *snapshot, const TreeEntry *directory, const Pattern *child)
{
    if (child->collection->mirrors || pattern_is_job(child))
        return;
    g_autoptr(List) names = entry_names(directory, child);
    FOR_EACH (const char, name, names)
        add_name(snapshot, directory, child, name);
}

static bool can_change(const TreeEntry *directory, const Pattern *child)
{
    bool is_link_of_job = child->view.link && arg_given(directory->args, "job"); /* `artifacts` */
    return is_live(child) && !is_link_of_job;
}

GVariant *snapshot_take(const TreeEntry *directory)
{
    GVariantBuilder snapshot;
    g_variant_builder_init(&snapshot, G_VARIANT_TYPE("a{ss}"));
    FOR_EACH (const Pattern, child, directory->pattern->children) {
        if (child->collection)
            add_members(&snapshot, directory, child);
        else if (can_change(directory, child))
            add_name(&snapshot, directory, child, child->name);
    }
    return g_variant_builder_end(&snapshot);
}

static GHashTable *table_of(GVariant *snapshot)
{
    GHashTable *table = g_hash_table_new(g_str_hash, g_str_equal);
    GVariantIter names;
    g_variant_iter_init(&names, snapshot);
    char *name = NULL;
    char *fingerprint = NULL;
    while (g_variant_iter_next(&names, "{&s&s}", &name, &fingerprint))
        g_hash_table_insert(table, name, fingerprint);
    return table;
}

static EventKind kind_of_change(const char *fingerprint)
{
    return g_str_has_prefix(fingerprint, GROWING) ? EVENT_GROWN : EVENT_CHANGED;
}

static bool is_link(const char *directory, const char *name)
{
    return pattern_child(pattern_find(directory), name)->view.link != NULL;
}

bool snapshot_queue_differences(const char *directory, GVariant *before, GVariant *now)
{
    if (g_variant_equal(before, now))
        return false;
    g_autoptr(GHashTable) unmatched = table_of(before);
    bool names_changed = false;
    GVariantIter names;
    g_variant_iter_init(&names, now);
    const char *name = NULL;
    const char *fingerprint = NULL;
    while (g_variant_iter_next(&names, "{&s&s}", &name, &fingerprint)) {
        const char *old = g_hash_table_lookup(unmatched, name);
        g_hash_table_remove(unmatched, name);
        if (streq(old, fingerprint))
            continue;
        /* A link cannot be modified, so one with another target is a new one. */
        if (!old || is_link(directory, name)) {
            events_add(directory, name, EVENT_CREATED);
            names_changed = true;
        } else {
            events_add(directory, name, kind_of_change(fingerprint));
        }
    }
    g_autoptr(GList) gone = g_hash_table_get_keys(unmatched);
    for (const GList *item = gone; item; item = item->next)
        events_add(directory, item->data, EVENT_REMOVED);
    return names_changed || gone;
}

void snapshot_queue_all(const char *directory, GVariant *now)
{
    GVariantIter names;
    g_variant_iter_init(&names, now);
    const char *name = NULL;
    const char *fingerprint = NULL;
    while (g_variant_iter_next(&names, "{&s&s}", &name, &fingerprint))
        if (*fingerprint && !is_link(directory, name))
            events_add(directory, name, kind_of_change(fingerprint));
}
