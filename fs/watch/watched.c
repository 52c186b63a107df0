#include "fs/watch/watched.h"

#include "fs/watch/disk.h"
#include "fs/watch/events.h"
#include "fs/watch/snapshot.h"
#include "fs/worker/pool.h"

#include <sys/inotify.h>

typedef struct Look Look;

typedef struct {
    char *path;
    bool of_job;
    GVariant *snapshot; /* NULL before the first */
    bool is_late;       /* that one: its user may already be watching */
    JobId job;
    int mirror_watch;
    int64_t renamed;
    Look *look;      /* under way */
    bool has_failed; /* the last one, as when its worker was killed */
} Watched;

/* The taking of one snapshot. */
struct Look {
    Call *call;
    Watched *watched; /* NULL once that is forgotten */
    void (*ready)(void *data);
    void *data;
    bool stalled;
    bool outdated; /* a round has begun since */
};

static struct {
    WatchedHooks hooks;
    GHashTable *of_jobs, *others; /* Watched by path */
    GHashTable *job_by_watch, *watch_by_job;
    GHashTable *looks;
    guint stalled;

    /* For the next round. */
    GHashTable *marked_paths, *marked_jobs;
    bool marked_all_others;

    /* Paths that this round has still to look at. */
    GQueue due, due_with_sources;
    bool passed_some_by; /* for lack of workers, until a stalled one answers */
} all;

static void watched_free(void *data)
{
    Watched *watched = data;
    if (watched->look)
        watched->look->watched = NULL;
    g_clear_pointer(&watched->snapshot, g_variant_unref);
    g_free(watched->path);
    g_free(watched);
}

void watched_start(const WatchedHooks *hooks)
{
    all.hooks = *hooks;
    all.of_jobs = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, watched_free);
    all.others = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, watched_free);
    all.job_by_watch = g_hash_table_new(NULL, NULL);
    all.watch_by_job = g_hash_table_new(NULL, NULL);
    all.looks = g_hash_table_new(NULL, NULL);
    all.marked_paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    all.marked_jobs = g_hash_table_new(NULL, NULL);
}

static Watched *find(const char *path)
{
    Watched *watched = g_hash_table_lookup(all.others, path);
    return watched ? watched : g_hash_table_lookup(all.of_jobs, path);
}

void watched_forget(const char *directory)
{
    if (!g_hash_table_remove(all.others, directory))
        g_hash_table_remove(all.of_jobs, directory);
}

int64_t watched_time(const char *directory)
{
    const Watched *watched = g_hash_table_lookup(all.others, directory);
    return watched ? watched->renamed : 0;
}

static void unwatch_job(JobId job)
{
    void *watch = g_hash_table_lookup(all.watch_by_job, GSIZE_TO_POINTER(job));
    if (!watch)
        return;
    inotify_rm_watch(notifiers.lazy, GPOINTER_TO_INT(watch));
    g_hash_table_remove(all.job_by_watch, watch);
    g_hash_table_remove(all.watch_by_job, GSIZE_TO_POINTER(job));
}

static void note_watches(Watched *watched, Message *output)
{
    int job_watch = (int)message_int(output, "job watch");
    watched->job = message_int(output, "job");
    void *job = GSIZE_TO_POINTER(watched->job);
    if (g_hash_table_lookup(all.watch_by_job, job) != GINT_TO_POINTER(job_watch))
        unwatch_job(watched->job);
    if (job_watch > 0) {
        g_hash_table_insert(all.job_by_watch, GINT_TO_POINTER(job_watch), job);
        g_hash_table_insert(all.watch_by_job, job, GINT_TO_POINTER(job_watch));
    }
    if (message_int(output, "mirror watch"))
        watched->mirror_watch = (int)message_int(output, "mirror watch");
}

static void take_snapshot(Watched *watched, Message *output)
{
    g_autoptr(GVariant) before = watched->snapshot;
    watched->snapshot = g_variant_dict_lookup_value(output, "snapshot", NULL);
    note_watches(watched, output);
    if (before && snapshot_compare(watched->path, before, watched->snapshot))
        watched->renamed = g_get_real_time();
    if (!before && watched->is_late) {
        snapshot_announce(watched->path, watched->snapshot);
        all.hooks.marked();
    }
    if (watched->of_job && !message_int(output, "unfinished")) {
        all.hooks.ended(watched->job);
        g_hash_table_remove(all.of_jobs, watched->path);
    }
}

static void take_answer(Watched *watched, bool outdated, Message *output, const GError *error)
{
    bool failed = error && !g_error_matches(error, FAILURE, ENOENT);
    if (outdated || (failed && !watched->has_failed)) {
        watched_mark(watched->path);
        all.hooks.marked();
    }
    watched->has_failed = failed;
    if (!error)
        take_snapshot(watched, output);
}

static void look_free(Look *look)
{
    if (look->watched)
        look->watched->look = NULL;
    g_hash_table_remove(all.looks, look);
    g_free(look);
}

static void on_snapshot(void *data, Message *output, const GError *error)
{
    Look look = *(Look *)data;
    look_free(data);
    if (look.watched)
        take_answer(look.watched, look.outdated, output, error);
    if (look.stalled) {
        all.stalled--;
        all.marked_all_others |= all.passed_some_by;
        all.passed_some_by = false;
        all.hooks.marked();
    } else if (look.ready) {
        look.ready(look.data);
    }
}

static void on_stalled(void *data)
{
    Look look = *(Look *)data;
    if (look.watched)
        look.watched->is_late = true;
    if (all.stalled < MOST_UNAWAITED) {
        ((Look *)data)->stalled = true;
        all.stalled++;
    } else {
        pool_abandon(look.call);
        look_free(data);
        all.passed_some_by = true;
    }
    if (look.ready)
        look.ready(look.data);
}

static void look_at(Watched *watched, bool with_sources, void (*ready)(void *), void *data)
{
    Look *look = g_new(Look, 1);
    *look = (Look){.watched = watched, .ready = ready, .data = data};
    watched->look = look;
    g_hash_table_add(all.looks, look);
    g_autoptr(Message) input = input_for_path(watched->path);
    message_set_int(input, "sources", with_sources || !watched->snapshot);
    look->call = pool_call(
        &(CallSpec){
            .function = work_scan, .answered = on_snapshot, .stalled = on_stalled, .data = look},
        input);
}

void watched_add(const char *directory, void (*ready)(void *data), void *data)
{
    if (find(directory)) {
        if (ready)
            ready(data);
        return;
    }
    const Collection *collection = pattern_find(directory)->collection;
    Watched *watched = g_new(Watched, 1);
    *watched = (Watched){.path = g_strdup(directory),
                         .is_late = !ready,
                         .of_job = collection && streq(collection->name, "job")};
    g_hash_table_replace(watched->of_job ? all.of_jobs : all.others, watched->path, watched);
    look_at(watched, true, ready, data);
}

void watched_mark(const char *directory)
{
    g_hash_table_add(all.marked_paths, g_strdup(directory));
}

void watched_mark_job(JobId job, bool has_ended)
{
    g_hash_table_add(all.marked_jobs, GSIZE_TO_POINTER(job));
    g_hash_table_add(all.marked_paths, g_strdup_printf("jobs/" JOB_ID, job));
    if (has_ended)
        unwatch_job(job);
}

static void mark_entry(void *path, void *watched, void *unused)
{
    watched_mark(path);
}

void watched_mark_all_jobs(void)
{
    g_hash_table_foreach(all.of_jobs, mark_entry, NULL);
}

void watched_mark_all_others(void)
{
    all.marked_all_others = true;
}

bool watched_mark_by_watch(int watch)
{
    void *job = g_hash_table_lookup(all.job_by_watch, GINT_TO_POINTER(watch));
    if (job)
        watched_mark_job((JobId)GPOINTER_TO_SIZE(job), false);
    return job != NULL;
}

static void go_on(void *unused)
{
    while (all.due.length || all.due_with_sources.length) {
        bool with_sources = !all.due.length;
        g_autofree char *path = g_queue_pop_head(with_sources ? &all.due_with_sources : &all.due);
        Watched *watched = find(path);
        if (watched && watched->look) {
            watched->look->outdated = true;
        } else if (watched && with_sources && all.stalled >= MOST_UNAWAITED) {
            all.passed_some_by = true;
        } else if (watched) {
            look_at(watched, with_sources, go_on, NULL);
            return;
        }
    }
    all.hooks.round_over();
}

static void line_up_other(void *path, void *data, void *unused)
{
    const Watched *watched = data;
    if (g_hash_table_contains(all.marked_jobs, GSIZE_TO_POINTER(watched->job)))
        watched_mark(path);
    if (all.marked_all_others)
        g_queue_push_tail(&all.due_with_sources, g_strdup(path));
}

static gboolean line_up_marked(void *path, void *same, void *unused)
{
    g_queue_push_tail(&all.due, path);
    return TRUE;
}

/* Which job a snapshot is about, and which watch is that job's, is known only from its output. */
static void outdate(void *look, void *same, void *unused)
{
    ((Look *)look)->outdated = true;
}

void watched_begin_round(void)
{
    g_hash_table_foreach(all.looks, outdate, NULL);
    g_hash_table_foreach(all.others, line_up_other, NULL);
    g_hash_table_foreach_steal(all.marked_paths, line_up_marked, NULL);
    g_hash_table_remove_all(all.marked_jobs);
    all.marked_all_others = false;
    go_on(NULL);
}

void watched_announce(const char *directory, const char *name, bool created)
{
    Watched *watched = directory ? find(directory) : NULL;
    if (!watched || name[0] == '.')
        return;
    g_autofree char *path = path_join(directory, name);
    events_add(path, pattern_find(path), created ? EVENT_CREATED : EVENT_REMOVED);
    watched->renamed = g_get_real_time();
}

static gboolean has_mirror_watch(void *path, void *watched, void *watch)
{
    return ((Watched *)watched)->mirror_watch == GPOINTER_TO_INT(watch);
}

const char *watched_mirror_of(int watch)
{
    const Watched *watched =
        g_hash_table_find(all.others, has_mirror_watch, GINT_TO_POINTER(watch));
    return watched ? watched->path : NULL;
}
