#include "fs/watch/watched.h"

#include "fs/watch/endings.h"
#include "fs/watch/job_watches.h"
#include "fs/watch/scan.h"
#include "fs/watch/snapshot.h"
#include "fs/worker/pool.h"

typedef struct Scan Scan;

typedef struct {
    char *path;
    bool is_job;
    Scan *scan;       /* the one that is under way, or NULL */
    bool scan_failed; /* the last one, as when its worker was killed */

    GVariant *snapshot; /* NULL before the first */
    bool replied_early; /* to the lookup, so that a watcher may be older than the first snapshot */
    int64_t names_time; /* when a name last came or went */
    JobId job;          /* that it is about, as entry_job() says */
    int mirror_watch;
} Watched;

struct Scan {
    Call *call;
    Watched *watched; /* NULL once that is forgotten */

    /* Called once: when the scan has returned or, before that, stalled. */
    void (*on_ready)(void *data);
    void *data;

    bool has_stalled;
    bool is_outdated; /* a pass has begun since, so it may have missed a change */
};

static struct {
    void (*request_pass)(void);
    GHashTable *jobs;   /* Watched by path */
    GHashTable *others; /* likewise */
} directories;

static struct {
    GHashTable *under_way;
    guint stalled;     /* how many of those */
    bool skipped_some; /* because too many had stalled; a rescan follows when one returns */
} scans;

/* What the next pass will scan. */
static struct {
    GHashTable *paths;
    GHashTable *jobs;
    bool rescan;
} marked;

/* The paths that the present pass has still to scan. */
static struct {
    GQueue marked;
    GQueue rescanned;
    void (*on_done)(void);
} pass;

static void watched_free(void *data)
{
    Watched *watched = data;
    if (watched->scan)
        watched->scan->watched = NULL;
    g_clear_pointer(&watched->snapshot, g_variant_unref);
    g_free(watched->path);
    g_free(watched);
}

void watched_start(void (*request_pass)(void))
{
    directories.request_pass = request_pass;
    directories.jobs = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, watched_free);
    directories.others = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, watched_free);
    scans.under_way = g_hash_table_new(NULL, NULL);
    marked.paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    marked.jobs = g_hash_table_new(NULL, NULL);
}

static Watched *find(const char *path)
{
    Watched *watched = g_hash_table_lookup(directories.others, path);
    return watched ? watched : g_hash_table_lookup(directories.jobs, path);
}

void watched_forget(const char *directory)
{
    if (!g_hash_table_remove(directories.others, directory))
        g_hash_table_remove(directories.jobs, directory);
}

int64_t watched_time(const char *directory)
{
    const Watched *watched = g_hash_table_lookup(directories.others, directory);
    return watched ? watched->names_time : 0;
}

static void take_watches(Watched *watched, Message *output)
{
    watched->job = message_int(output, "job");
    job_watch_set(watched->job, (int)message_int(output, "job watch"));
    int mirror_watch = (int)message_int(output, "mirror watch");
    if (mirror_watch)
        watched->mirror_watch = mirror_watch;
}

static void take_snapshot(Watched *watched, Message *output)
{
    g_autoptr(GVariant) before = watched->snapshot;
    watched->snapshot = g_variant_dict_lookup_value(output, "snapshot", NULL);
    if (before) {
        bool names_changed = snapshot_queue_differences(watched->path, before, watched->snapshot);
        if (names_changed)
            watched->names_time = g_get_real_time();
    } else if (watched->replied_early) {
        snapshot_queue_all(watched->path, watched->snapshot);
        directories.request_pass();
    }
}

static void take_output(Watched *watched, bool is_outdated, Message *output, const GError *error)
{
    /* A scan that fails is tried once more, unless its directory has gone. */
    bool failed = error && !g_error_matches(error, FAILURE, ENOENT);
    if (is_outdated || (failed && !watched->scan_failed)) {
        watched_mark(watched->path);
        directories.request_pass();
    }
    watched->scan_failed = failed;
    if (error)
        return;
    take_watches(watched, output);
    take_snapshot(watched, output);
    if (watched->is_job && !message_int(output, "unfinished")) {
        endings_add(watched->job); /* a full disk can keep the end out of the journal */
        g_hash_table_remove(directories.jobs, watched->path);
    }
}

static void scan_unlink(Scan *scan)
{
    if (scan->watched)
        scan->watched->scan = NULL;
    g_hash_table_remove(scans.under_way, scan);
}

static void on_scan_returned(void *data, Message *output, const GError *error)
{
    g_autofree Scan *scan = data;
    scan_unlink(scan);
    if (scan->watched)
        take_output(scan->watched, scan->is_outdated, output, error);
    if (scan->has_stalled) {
        scans.stalled--;
        if (scans.skipped_some)
            watched_mark_for_rescan();
        scans.skipped_some = false;
        directories.request_pass();
    } else if (scan->on_ready) {
        scan->on_ready(scan->data);
    }
}

static void on_scan_stalled(void *data)
{
    Scan *scan = data;
    void (*on_ready)(void *) = scan->on_ready;
    void *ready_data = scan->data;
    if (scan->watched)
        scan->watched->replied_early = true;
    if (scans.stalled < MOST_STALLED_CALLS) {
        scan->has_stalled = true;
        scans.stalled++;
    } else {
        pool_abandon(scan->call);
        scan_unlink(scan);
        g_free(scan);
        scans.skipped_some = true;
    }
    if (on_ready)
        on_ready(ready_data);
}

static void start_scan(Watched *watched, bool with_sources, void (*on_ready)(void *), void *data)
{
    Scan *scan = g_new(Scan, 1);
    *scan = (Scan){.watched = watched, .on_ready = on_ready, .data = data};
    watched->scan = scan;
    g_hash_table_add(scans.under_way, scan);
    g_autoptr(Message) input = input_for_path(watched->path);
    message_set_int(input, "sources", with_sources || !watched->snapshot);
    CallSpec spec = {
        .function = work_scan,
        .returned = on_scan_returned,
        .stalled = on_scan_stalled,
        .data = scan,
    };
    scan->call = pool_call(&spec, input);
}

void watched_add(const char *directory, void (*on_ready)(void *data), void *data)
{
    if (find(directory)) {
        if (on_ready)
            on_ready(data);
        return;
    }
    Watched *watched = g_new(Watched, 1);
    *watched = (Watched){
        .path = g_strdup(directory),
        .is_job = pattern_is_job(pattern_find(directory)),
        .replied_early = !on_ready,
    };
    GHashTable *table = watched->is_job ? directories.jobs : directories.others;
    g_hash_table_replace(table, watched->path, watched);
    start_scan(watched, true, on_ready, data);
}

void watched_mark(const char *directory)
{
    g_hash_table_add(marked.paths, g_strdup(directory));
}

void watched_mark_job(JobId job)
{
    g_hash_table_add(marked.jobs, GSIZE_TO_POINTER(job));
    g_hash_table_add(marked.paths, g_strdup_printf("jobs/" JOB_ID, job));
}

static void mark_path(void *path, void *watched, void *unused)
{
    watched_mark(path);
}

void watched_mark_all_jobs(void)
{
    g_hash_table_foreach(directories.jobs, mark_path, NULL);
}

void watched_mark_for_rescan(void)
{
    marked.rescan = true;
}

static void scan_next(void *unused)
{
    while (pass.marked.length || pass.rescanned.length) {
        bool is_rescan = !pass.marked.length;
        g_autofree char *path = g_queue_pop_head(is_rescan ? &pass.rescanned : &pass.marked);
        Watched *watched = find(path);
        if (!watched)
            continue;
        if (watched->scan) {
            watched->scan->is_outdated = true;
        } else if (is_rescan && scans.stalled >= MOST_STALLED_CALLS) {
            scans.skipped_some = true;
        } else {
            start_scan(watched, is_rescan, scan_next, NULL);
            return;
        }
    }
    pass.on_done();
}

static void outdate_scan(void *scan, void *same, void *unused)
{
    ((Scan *)scan)->is_outdated = true;
}

static void mark_if_about_marked_job(void *path, void *data, void *unused)
{
    const Watched *watched = data;
    if (g_hash_table_contains(marked.jobs, GSIZE_TO_POINTER(watched->job)))
        watched_mark(path);
}

static gboolean move_to_pass(void *path, void *same, void *unused)
{
    g_queue_push_tail(&pass.marked, path);
    return TRUE;
}

static void add_to_rescan(void *path, void *watched, void *unused)
{
    g_queue_push_tail(&pass.rescanned, g_strdup(path));
}

void watched_scan_marked(void (*on_done)(void))
{
    /* Until a scan returns, its job and that job's watch are unknown, so no mark can name it. */
    g_hash_table_foreach(scans.under_way, outdate_scan, NULL);
    g_hash_table_foreach(directories.others, mark_if_about_marked_job, NULL);
    g_hash_table_remove_all(marked.jobs);
    g_hash_table_foreach_steal(marked.paths, move_to_pass, NULL);
    if (marked.rescan)
        g_hash_table_foreach(directories.others, add_to_rescan, NULL);
    marked.rescan = false;
    pass.on_done = on_done;
    scan_next(NULL);
}

void watched_queue_event(const char *directory, const char *name, EventKind kind)
{
    Watched *watched = find(directory);
    if (!watched || name[0] == '.')
        return;
    events_add(directory, name, kind);
    watched->names_time = g_get_real_time();
}

static gboolean has_mirror_watch(void *path, void *watched, void *watch)
{
    return ((Watched *)watched)->mirror_watch == GPOINTER_TO_INT(watch);
}

const char *watched_mirror_of(int watch)
{
    const Watched *watched =
        g_hash_table_find(directories.others, has_mirror_watch, GINT_TO_POINTER(watch));
    return watched ? watched->path : NULL;
}
