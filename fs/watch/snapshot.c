#include "fs/watch/snapshot.h"

#include "core/hash/hash.h"
#include "core/job/journal.h"
#include "fs/watch/pokes.h"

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
static void stamp_slow_view(const Spot *spot, GString *out)
{
    if (spot->shape->view.sources) {
        g_autoptr(List) sources = spot->shape->view.sources(spot->args);
        FOR_EACH (const char, source, sources)
            hash_append_stamp(out, source);
        return;
    }
    JobId job = spot_job(spot);
    FOR_EACH_WORD (name, WORDS("record", "progress")) {
        g_autofree char *path = spot->directory->is_place
                                    ? store_job_path(spot->args->ws, job, name)
                                    : journal_path(spot->args->ws);
        append_stamp(out, path);
    }
}

static char *fingerprint(const Spot *spot)
{
    const View *view = &spot->shape->view;
    if (spot->target)
        return g_strdup(hash_text(spot->target).hex);
    g_autoptr(GString) text =
        view->file || view->flags & VIEW_SLOW ? g_string_new(NULL) : spot_show(spot);
    g_autofree char *real = view->file ? view->file(spot->args) : NULL;
    if (real)
        append_stamp(text, real);
    if (view->flags & VIEW_SLOW)
        stamp_slow_view(spot, text);
    bool growing = real && streq(spot->shape->name, "log") &&
                   job_is_unfinished(spot->args->ws, spot_job(spot));
    Hash hash = hash_bytes(text->str, text->len);
    return g_strconcat(growing ? GROWING : "", hash.hex, NULL);
}

static bool is_live(const Shape *shape)
{
    const View *view = &shape->view;
    return view->flags & VIEW_LIVE || view->link || view->file || view->store ||
           streq(shape->name, "status");
}

GVariant *snapshot_take(const Spot *directory)
{
    GVariantBuilder snapshot;
    g_variant_builder_init(&snapshot, G_VARIANT_TYPE("a{ss}"));
    bool of_job = arg_given(directory->args, "job"); /* whose `artifacts` never changes */
    FOR_EACH (const Shape, child, directory->shape->children) {
        const Collection *members = child->collection;
        if (members ? members->mirrors || streq(members->name, "job")
                    : !is_live(child) || (of_job && child->view.link))
            continue;
        g_autoptr(List) names =
            members ? spot_names(directory, child) : list_of(WORDS(child->name));
        FOR_EACH (const char, name, names) {
            g_autoptr(Spot) spot = is_live(child) ? spot_child(directory, name) : NULL;
            g_autofree char *print = spot ? fingerprint(spot) : NULL;
            if (spot || !is_live(child))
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

static void add_poke(const char *directory, const char *name, PokeKind kind)
{
    g_autofree char *path = path_join(directory, name);
    pokes_add(path, shape_find(path), kind);
}

static PokeKind kind_of_change(const char *print)
{
    return g_str_has_prefix(print, GROWING) ? POKE_GROWN : POKE_CHANGED;
}

bool snapshot_compare(const char *directory, GVariant *before, GVariant *now)
{
    if (g_variant_equal(before, now))
        return false;
    const Shape *shape = shape_find(directory);
    g_autoptr(GHashTable) unmatched = table_of(before);
    bool renamed = false;
    GVariantIter entries;
    g_variant_iter_init(&entries, now);
    for (const char *name, *print; g_variant_iter_next(&entries, "{&s&s}", &name, &print);) {
        const char *old = g_hash_table_lookup(unmatched, name);
        g_hash_table_remove(unmatched, name);
        if (streq(old, print))
            continue;
        bool is_new = !old || shape_child(shape, name)->view.link;
        add_poke(directory, name, is_new ? POKE_CREATED : kind_of_change(print));
        renamed |= is_new;
    }
    g_autoptr(GList) gone = g_hash_table_get_keys(unmatched);
    for (const GList *name = gone; name; name = name->next)
        add_poke(directory, name->data, POKE_REMOVED);
    return renamed || gone;
}

void snapshot_announce(const char *directory, GVariant *now)
{
    const Shape *shape = shape_find(directory);
    GVariantIter entries;
    g_variant_iter_init(&entries, now);
    for (const char *name, *print; g_variant_iter_next(&entries, "{&s&s}", &name, &print);)
        if (*print && !shape_child(shape, name)->view.link)
            add_poke(directory, name, kind_of_change(print));
}
