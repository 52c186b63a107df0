#include "fs/watch/news.h"

#include "core/job/journal.h"
#include "core/job/submit.h"
#include "core/run/link.h"
#include "fs/watch/pokes.h"
#include "fs/watch/snapshot.h"

#include <glib-unix.h>
#include <sys/inotify.h>

#define NAME_EVENTS (IN_CREATE | IN_DELETE | IN_MOVE | IN_CLOSE_WRITE)
#define SWEEP_DELAY_MS 20
#define REVIVE_DELAY_MS 100

/* News goes out at once, until it has taken BURST_US; then it gets one part in SHARE of the time,
 * but is never held back for more than LONGEST_REST_US. */
#define BURST_US 20000
#define SHARE 10
#define LONGEST_REST_US 500000

typedef struct {
    Spot *spot;
    Snapshot *snapshot;
    JobId job;
    int mirror_watch;
    int64_t renamed;
} Watched;

static struct {
    Workspace *ws;
    void (*ended)(Workspace *, JobId);
    Fd prompt; /* inotify for the journal and mirrors, whose events must all be read */
    Fd lazy;   /* inotify for all else, left unread while a pass is due so that events merge */
    guint lazy_source;
    JournalCursor cursor;
    JobId newest;        /* of those that are no longer news */
    GHashTable *general; /* Watched by path */
    GHashTable *of_jobs; /* likewise, for unfinished jobs */
    GHashTable *job_by_watch;
    GHashTable *stale_jobs;
    GHashTable *stale_paths;
    GArray *ends;
    bool submitted, due, busy;
    guint sweep;
    int64_t began, rested; /* of this pass; when the time spent so far will be paid for */
    Fd runner;
} news;

static void request_pass(void);

static void watched_free(void *data)
{
    Watched *watched = data;
    spot_free(watched->spot);
    g_hash_table_unref(watched->snapshot);
    g_free(watched);
}

/* One that does not exist yet is awaited in the nearest directory that does. */
static void watch_source(const char *source)
{
    g_autofree char *path = g_strdup(source);
    while (*path && !path_below(path, news.ws->mount_point) &&
           inotify_add_watch(news.lazy, path, NAME_EVENTS | IN_MASK_ADD) < 0 && strchr(path, '/'))
        *strrchr(path, '/') = '\0';
}

static void watch_sources(Watched *watched, const Shape *shape)
{
    List *(*find)(const Args *) =
        shape->collection ? shape->collection->sources : shape->view.sources;
    g_autoptr(List) sources = find ? find(watched->spot->args) : NULL;
    FOR_EACH (const char, source, sources) {
        if (shape->collection && shape->collection->mirrors) {
            watched->mirror_watch =
                inotify_add_watch(news.prompt, source, IN_CREATE | IN_DELETE | IN_MOVE);
        } else {
            watch_source(source);
        }
    }
}

/* Before the snapshot, so that no change falls between them. */
static void watch_disk(Watched *watched, bool with_sources)
{
    JobId job = spot_job(watched->spot);
    g_autofree char *directory = job && job != watched->job && job_is_unfinished(news.ws, job)
                                     ? store_job_path(news.ws, job, NULL)
                                     : NULL;
    int watch = directory ? inotify_add_watch(news.lazy, directory, IN_MODIFY | IN_DELETE) : -1;
    if (watch > 0)
        g_hash_table_insert(news.job_by_watch, GINT_TO_POINTER(watch), GSIZE_TO_POINTER(job));
    watched->job = job;
    if (!with_sources)
        return;
    watch_sources(watched, watched->spot->shape);
    FOR_EACH (const Shape, child, watched->spot->shape->children)
        watch_sources(watched, child);
}

void news_watch(const char *directory)
{
    g_autoptr(Spot) spot = spot_find(news.ws, directory);
    bool of_job = spot && arg_given(spot->args, "job");
    if (!spot || (of_job && !job_is_unfinished(news.ws, spot_job(spot))))
        return;
    Watched *watched = g_new0(Watched, 1);
    watched->spot = g_steal_pointer(&spot);
    watch_disk(watched, true);
    watched->snapshot = snapshot_take(watched->spot);
    g_hash_table_replace(of_job ? news.of_jobs : news.general, watched->spot->path, watched);
}

void news_forget(const char *directory)
{
    g_hash_table_remove(news.general, directory);
    g_hash_table_remove(news.of_jobs, directory);
}

int64_t news_time(const char *directory)
{
    const Watched *watched = g_hash_table_lookup(news.general, directory);
    return watched ? watched->renamed : 0;
}

static void refresh(Watched *watched, bool with_sources)
{
    watch_disk(watched, with_sources);
    g_autoptr(GHashTable) before = watched->snapshot;
    watched->snapshot = snapshot_take(watched->spot);
    if (snapshot_compare(watched->spot, before, watched->snapshot))
        watched->renamed = g_get_real_time();
}

static void announce_member(Watched *directory, const char *name, PokeKind kind)
{
    if (!directory || name[0] == '.')
        return;
    g_autofree char *path = path_join(directory->spot->path, name);
    pokes_add(path, shape_child(directory->spot->shape, name), kind);
    directory->renamed = g_get_real_time();
}

static gboolean on_sweep(void *unused)
{
    news.sweep = 0;
    g_hash_table_add(news.stale_paths, g_strdup("*"));
    request_pass();
    return G_SOURCE_REMOVE;
}

/* For changes whose reach is unknown: soon, every directory but the jobs' is looked at. */
static void request_sweep(void)
{
    if (!news.sweep)
        news.sweep = g_timeout_add(SWEEP_DELAY_MS, on_sweep, NULL);
}

static void on_journal_line(const JournalLine *line, void *unused)
{
    g_autofree char *name = g_strdup_printf(JOB_ID, line->id);
    JobState state = job_state_parse(line->state);
    news.newest = MAX(news.newest, line->id);
    if (state == JOB_QUEUED || state == JOB_STATES) {
        announce_member(g_hash_table_lookup(news.general, "jobs"), name,
                        state == JOB_QUEUED ? POKE_CREATED : POKE_REMOVED);
        news.submitted = true;
    }
    if (state >= JOB_DONE) {
        g_array_append_val(news.ends, line->id);
        request_sweep();
    }
    g_hash_table_add(news.stale_jobs, GSIZE_TO_POINTER(line->id));
    FOR_EACH_WORD (path, WORDS("", "jobs"))
        g_hash_table_add(news.stale_paths, g_strdup(path));
}

/* Rewriting keeps no removals, so those are new too. */
static void on_rewritten_line(const JournalLine *line, void *newest)
{
    if (line->id > *(const JobId *)newest || streq(line->state, JOURNAL_REMOVED))
        on_journal_line(line, NULL);
}

static void read_journal(void)
{
    if (journal_read(news.ws, &news.cursor, on_journal_line, NULL))
        return;
    while (!journal_read(news.ws, &news.cursor, on_rewritten_line, &(JobId){news.newest}))
        ;
    /* Which of the older jobs' lines are new cannot be told. */
    g_array_append_val(news.ends, (JobId){0});
    GHashTableIter all;
    g_hash_table_iter_init(&all, news.of_jobs);
    for (Watched *watched; g_hash_table_iter_next(&all, NULL, (void **)&watched);)
        g_hash_table_add(news.stale_jobs, GSIZE_TO_POINTER(watched->job));
    request_sweep();
}

static void each_event(int fd, void (*visit)(const struct inotify_event *))
{
    _Alignas(struct inotify_event) char events[16384];
    for (ssize_t size = sizeof events;
         size > (ssize_t)sizeof events / 2 && (size = read(fd, events, sizeof events)) > 0;)
        for (const char *at = events; at < events + size;
             at += sizeof(struct inotify_event) + ((const struct inotify_event *)at)->len)
            visit((const struct inotify_event *)at);
}

static gboolean mirrors_watch(void *path, void *watched, void *watch)
{
    return ((Watched *)watched)->mirror_watch == GPOINTER_TO_INT(watch);
}

static void on_prompt_event(const struct inotify_event *event)
{
    if (event->len && event->mask & (IN_CREATE | IN_DELETE | IN_MOVE))
        announce_member(g_hash_table_find(news.general, mirrors_watch, GINT_TO_POINTER(event->wd)),
                        event->name,
                        event->mask & (IN_CREATE | IN_MOVED_TO) ? POKE_CREATED : POKE_REMOVED);
    if (event->mask & IN_IGNORED)
        request_sweep();
}

static gboolean on_prompt(int fd, GIOCondition condition, void *unused)
{
    each_event(fd, on_prompt_event);
    read_journal();
    request_pass();
    return G_SOURCE_CONTINUE;
}

static void on_lazy_event(const struct inotify_event *event)
{
    void *job = g_hash_table_lookup(news.job_by_watch, GINT_TO_POINTER(event->wd));
    if (job)
        g_hash_table_add(news.stale_jobs, job);
    else if (!(event->mask & IN_IGNORED))
        request_sweep();
    if (event->mask & IN_IGNORED)
        g_hash_table_remove(news.job_by_watch, GINT_TO_POINTER(event->wd));
}

static gboolean on_lazy_timer(void *unused)
{
    news.lazy_source = 0;
    request_pass();
    return G_SOURCE_REMOVE;
}

static gboolean on_lazy(int fd, GIOCondition condition, void *unused)
{
    news.lazy_source = g_timeout_add(SWEEP_DELAY_MS, on_lazy_timer, NULL);
    return G_SOURCE_REMOVE;
}

static gboolean on_revive(void *unused)
{
    fd_close(&news.runner);
    request_pass();
    return G_SOURCE_REMOVE;
}

static gboolean on_runner_gone(int fd, GIOCondition condition, void *unused)
{
    g_timeout_add(REVIVE_DELAY_MS, on_revive, NULL);
    return G_SOURCE_REMOVE;
}

static void keep_runner(void)
{
    if (news.runner < 0 && store_has_active(news.ws) &&
        (news.runner = link_connect(news.ws, NULL)) >= 0)
        g_unix_fd_add(news.runner, G_IO_HUP | G_IO_ERR, on_runner_gone, NULL);
}

static void unwatch_if_ended(void *watch, void *job, void *unused)
{
    if (g_hash_table_contains(news.stale_jobs, job) &&
        !job_is_unfinished(news.ws, (JobId)GPOINTER_TO_SIZE(job)))
        inotify_rm_watch(news.lazy, GPOINTER_TO_INT(watch));
}

static void refresh_job(void *id, void *same, void *unused)
{
    g_autofree char *path = g_strdup_printf("jobs/" JOB_ID, (JobId)GPOINTER_TO_SIZE(id));
    Watched *watched = g_hash_table_lookup(news.of_jobs, path);
    bool active = watched && job_is_unfinished(news.ws, watched->job);
    if (watched)
        refresh(watched, false);
    if (watched && !active) {
        g_array_append_val(news.ends,
                           watched->job); /* a full disk can keep it out of the journal */
        g_hash_table_remove(news.of_jobs, path);
    }
}

static void refresh_general(void *path, void *data, void *unused)
{
    Watched *watched = data;
    bool sweeping = g_hash_table_contains(news.stale_paths, "*");
    if (sweeping || g_hash_table_contains(news.stale_paths, path) ||
        g_hash_table_contains(news.stale_jobs, GSIZE_TO_POINTER(watched->job)) ||
        (news.submitted && spot_job(watched->spot) != watched->job))
        refresh(watched, sweeping);
}

/* Waiters go last, so that a script which unmounts next finds the poker gone. Root's poker is never
 * in the way. */
static void tell_ends(void)
{
    for (guint i = 0; i < news.ends->len; i++)
        news.ended(news.ws, g_array_index(news.ends, JobId, i));
    g_array_set_size(news.ends, 0);
}

static void on_pass_done(void)
{
    int64_t now = g_get_monotonic_time();
    if (!news.busy)
        return;
    news.busy = false;
    news.rested = MIN(MAX(news.rested, news.began) + (now - news.began) * SHARE,
                      now + (int64_t)BURST_US * SHARE + LONGEST_REST_US);
    if (!news.due)
        tell_ends();
    if (news.due || pokes_are_queued())
        request_pass();
}

static bool watch_store(void)
{
    return inotify_add_watch(news.prompt, news.ws->state, IN_MODIFY | IN_MOVED_TO) >= 0;
}

static gboolean pass(void *unused)
{
    news.began = g_get_monotonic_time();
    news.due = false;
    watch_store(); /* in case it was removed and made again */
    read_journal();
    each_event(news.lazy, on_lazy_event);
    if (!news.lazy_source)
        news.lazy_source = g_unix_fd_add(news.lazy, G_IO_IN, on_lazy, NULL);
    keep_runner();
    g_hash_table_foreach(news.stale_jobs, refresh_job, NULL);
    g_hash_table_foreach(news.general, refresh_general, NULL);
    g_hash_table_foreach(news.job_by_watch, unwatch_if_ended, NULL);
    g_hash_table_remove_all(news.stale_jobs);
    g_hash_table_remove_all(news.stale_paths);
    news.submitted = false;
    if (!pokes_send())
        on_pass_done();
    return G_SOURCE_REMOVE;
}

static void request_pass(void)
{
    int64_t rest_us = news.rested - g_get_monotonic_time() - (int64_t)BURST_US * SHARE;
    news.due = true;
    if (rest_us > 0 || geteuid() == 0)
        tell_ends();
    if (!news.busy)
        g_timeout_add((guint)MAX(0, rest_us / 1000), pass, NULL);
    news.busy = true;
}

void news_stir(const char *directory)
{
    FOR_EACH_WORD (path, WORDS(directory, ""))
        g_hash_table_add(news.stale_paths, g_strdup(path));
    request_pass();
}

bool news_start(Workspace *ws, void (*ended)(Workspace *, JobId), GError **error)
{
    news.ws = ws;
    news.ended = ended;
    news.runner = -1;
    if ((news.prompt = inotify_init1(IN_CLOEXEC | IN_NONBLOCK)) < 0 ||
        (news.lazy = inotify_init1(IN_CLOEXEC | IN_NONBLOCK)) < 0 || !watch_store())
        return fail_errno(error, "cannot watch %s (see fs.inotify.max_user_instances)", ws->state);
    news.general = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, watched_free);
    news.of_jobs = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, watched_free);
    news.job_by_watch = g_hash_table_new(NULL, NULL);
    news.stale_jobs = g_hash_table_new(NULL, NULL);
    news.stale_paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    news.ends = g_array_new(FALSE, FALSE, sizeof(JobId));
    journal_read(ws, &news.cursor, NULL, NULL);
    news.newest = submit_next_id(ws) - 1;
    pokes_start(ws->mount_point, on_pass_done);
    g_unix_fd_add(news.prompt, G_IO_IN, on_prompt, NULL);
    news_watch("");
    request_pass();
    return true;
}
