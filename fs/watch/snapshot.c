#include "fs/watch/snapshot.h"

#include "core/hash/hash.h"
#include "core/job/journal.h"
#include "fs/watch/events.h"

#define GROWING "growing "

static void append_stamp(GString *out, const char *path)
{
    struct stat info = {0};
    stat(path, &info);
    /* One that is empty or missing is the same to a reader. */
    if (info.st_size)
        g_string_append_printf(out, "%s %jd %jd.%ld ", path, (intmax_t)info.st_size,
                               (intmax_t)info.st_mtim.tv_sec, info.st_mtim.tv_nsec);
}

/* Too slow to show, so it is taken to change with its sources, else its job, else any job. */
static void stamp_slow_view(const TreeEntry *entry, GString *out)
{
    if (entry->pattern->view.sources) {
        g_autoptr(List) sources = entry->pattern->view.sources(entry->args);
        FOR_EACH (const char, source, sources)
            hash_append_stamp(out, source);
        return;
    }
    JobId job = entry_job(entry);
    FOR_EACH_WORD (name, WORDS("record", "progress")) {
        g_autofree char *path = entry->directory->is_place
                                    ? store_job_path(entry->args->ws, job, name)
                                    : journal_path(entry->args->ws);
        append_stamp(out, path);
    }
}

static char *fingerprint(const TreeEntry *entry)
{
    const View *view = &entry->pattern->view;
    if (entry->target)
        return g_strdup(hash_text(entry->target).hex);
    g_autoptr(GString) text =
        view->file || view->flags & VIEW_SLOW ? g_string_new(NULL) : entry_show(entry);
    g_autofree char *real = view->file ? view->file(entry->args) : NULL;
    if (real)
        append_stamp(text, real);
    if (view->flags & VIEW_SLOW)
        stamp_slow_view(entry, text);
    bool growing = real && streq(entry->pattern->name, "log") &&
                   job_is_unfinished(entry->args->ws, entry_job(entry));
    Hash hash = hash_bytes(text->str, text->len);
    return g_strconcat(growing ? GROWING : "", hash.hex, NULL);
}

static bool is_live(const Pattern *pattern)
{
    const View *view = &pattern->view;
    return view->flags & VIEW_LIVE || view->link || view->file || view->store ||
           streq(pattern->name, "status");
}

GVariant *snapshot_take(const TreeEntry *directory)
{
    GVariantBuilder snapshot;
    g_variant_builder_init(&snapshot, G_VARIANT_TYPE("a{ss}"));
    bool of_job = arg_given(directory->args, "job"); /* whose `artifacts` never changes */
    FOR_EACH (const Pattern, child, directory->pattern->children) {
        const Collection *members = child->collection;
        if (members ? members->mirrors || streq(members->name, "job")
                    : !is_live(child) || (of_job && child->view.link))
            continue;
        g_autoptr(List) names =
            members ? entry_names(directory, child) : list_of(WORDS(child->name));
        FOR_EACH (const char, name, names) {
            g_autoptr(TreeEntry) entry = is_live(child) ? entry_child(directory, name) : NULL;
            g_autofree char *print = entry ? fingerprint(entry) : NULL;
            if (entry || !is_live(child))
                g_variant_builder_add(&snapshot, "{ss}", name, print ? print : "");
        }
    }
    return g_variant_builder_end(&snapshot);
}

static GHashTable *table_of(GVariant *snapshot)
{
    GHashTable *table = g_hash_table_new(g_str_hash, g_str_equal);
    GVariantIter entries;
    g_variant_iter_init(&entries, snapshot);
    for (char *name, *print; g_variant_iter_next(&entries, "{&s&s}", &name, &print);)
        g_hash_table_insert(table, name, print);
    return table;
}

static void add_event(const char *directory, const char *name, EventKind kind)
{
    g_autofree char *path = path_join(directory, name);
    events_add(path, pattern_find(path), kind);
}

static EventKind kind_of_change(const char *print)
{
    return g_str_has_prefix(print, GROWING) ? EVENT_GROWN : EVENT_CHANGED;
}

bool snapshot_compare(const char *directory, GVariant *before, GVariant *now)
{
    if (g_variant_equal(before, now))
        return false;
    const Pattern *pattern = pattern_find(directory);
    g_autoptr(GHashTable) unmatched = table_of(before);
    bool renamed = false;
    GVariantIter entries;
    g_variant_iter_init(&entries, now);
    for (const char *name, *print; g_variant_iter_next(&entries, "{&s&s}", &name, &print);) {
        const char *old = g_hash_table_lookup(unmatched, name);
        g_hash_table_remove(unmatched, name);
        if (streq(old, print))
            continue;
        bool is_new = !old || pattern_child(pattern, name)->view.link;
        add_event(directory, name, is_new ? EVENT_CREATED : kind_of_change(print));
        renamed |= is_new;
    }
    g_autoptr(GList) gone = g_hash_table_get_keys(unmatched);
    for (const GList *name = gone; name; name = name->next)
        add_event(directory, name->data, EVENT_REMOVED);
    return renamed || gone;
}

void snapshot_announce(const char *directory, GVariant *now)
{
    const Pattern *pattern = pattern_find(directory);
    GVariantIter entries;
    g_variant_iter_init(&entries, now);
    for (const char *name, *print; g_variant_iter_next(&entries, "{&s&s}", &name, &print);)
        if (*print && !pattern_child(pattern, name)->view.link)
            add_event(directory, name, kind_of_change(print));
}
