#include "fs/watch/snapshot.h"

#include "core/job/journal.h"
#include "core/store/hash.h"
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
        return g_strdup(spot->target);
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

Snapshot *snapshot_take(const Spot *directory)
{
    Snapshot *snapshot = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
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
            if (spot || !is_live(child))
                g_hash_table_insert(snapshot, g_strdup(name),
                                    spot ? fingerprint(spot) : g_strdup(""));
        }
    }
    return snapshot;
}

static void add_poke(const Spot *directory, const char *name, PokeKind kind)
{
    g_autofree char *path = path_join(directory->path, name);
    pokes_add(path, shape_child(directory->shape, name), kind);
}

bool snapshot_compare(const Spot *directory, Snapshot *before, Snapshot *now)
{
    bool renamed = false;
    GHashTableIter entries;
    g_hash_table_iter_init(&entries, now);
    for (char *name, *print; g_hash_table_iter_next(&entries, (void **)&name, (void **)&print);) {
        const char *old = g_hash_table_lookup(before, name);
        bool is_new = !old || shape_child(directory->shape, name)->view.link;
        if (streq(old, print))
            continue;
        add_poke(directory, name,
                 is_new                             ? POKE_CREATED
                 : g_str_has_prefix(print, GROWING) ? POKE_GROWN
                                                    : POKE_CHANGED);
        renamed |= is_new;
    }
    g_hash_table_iter_init(&entries, before);
    for (char *name; g_hash_table_iter_next(&entries, (void **)&name, NULL);) {
        if (!g_hash_table_contains(now, name)) {
            add_poke(directory, name, POKE_REMOVED);
            renamed = true;
        }
    }
    return renamed;
}
