#include "fs/watch/monitor.h"

#include "core/job/counter.h"
#include "core/job/journal.h"
#include "fs/watch/disk.h"
#include "fs/watch/events.h"
#include "fs/watch/watched.h"
#include "fs/worker/pool.h"

#include <glib-unix.h>
#include <sys/inotify.h>

#define SWEEP_DELAY_MS 20
#define REVIVE_DELAY_MS 100
#define LATEST_END_MS 30

/* News goes out at once, until it has taken BURST_US; then it gets one part in SHARE of the time,
 * but is never held back for more than LONGEST_REST_US. */
#define BURST_US 20000
#define SHARE 10
#define LONGEST_REST_US 500000

/* A input of which one at a time is under way, and which is repeated if it was wanted since. */
typedef struct {
    bool under_way, wanted;
} Repeated;

static struct {
    Workspace *ws;
    void (*ended)(JobId);
    guint lazy_source;

    Repeated journal, runner;
    off_t offset; /* in the journal */
    int store_watch;
    JobId newest; /* of those that are no longer news */

    GArray *ends;
    guint ends_timer;
    bool due, busy; /* a pass */
    guint sweep;
    int64_t began, rested; /* of this pass; when the time spent so far will be paid for */
} news;

static void request_pass(void);
static void read_journal(void);

/* Gives whether to ask now. */
static bool begin_or_repeat(Repeated *input)
{
    input->wanted = input->under_way;
    input->under_way = true;
    return !input->wanted;
}

static gboolean on_sweep(void *unused)
{
    news.sweep = 0;
    watched_mark_all_others();
    request_pass();
    return G_SOURCE_REMOVE;
}

/* For changes whose reach is unknown: soon, every directory but the jobs' is looked at. */
static void request_sweep(void)
{
    if (!news.sweep)
        news.sweep = g_timeout_add(SWEEP_DELAY_MS, on_sweep, NULL);
}

/* Jobs may have been lost with it, as when the workspace was moved, and then nobody says so. */
static gboolean revive_runner(void *unused)
{
    news.ended(0);
    news.runner.under_way = false;
    monitor_keep_runner();
    return G_SOURCE_REMOVE;
}

static void on_runner_gone(void *unused, Message *output, const GError *error)
{
    if (error || message_int(output, "ran") || news.runner.wanted)
        g_timeout_add(REVIVE_DELAY_MS, revive_runner, NULL);
    else
        news.runner.under_way = false;
}

void monitor_keep_runner(void)
{
    if (!begin_or_repeat(&news.runner))
        return;
    g_autoptr(Message) input = message_new();
    pool_call(&(CallSpec){.function = work_await_runner, .answered = on_runner_gone}, input);
}

static void tell_ends(void)
{
    g_clear_handle_id(&news.ends_timer, g_source_remove);
    for (guint i = 0; i < news.ends->len; i++)
        news.ended(g_array_index(news.ends, JobId, i));
    g_array_set_size(news.ends, 0);
}

static gboolean on_ends_timer(void *unused)
{
    news.ends_timer = 0;
    tell_ends();
    return G_SOURCE_REMOVE;
}

/* Waiters go after the pass if that is quick, so that a script which unmounts next finds the
 * notifier gone. Root's notifier uses a private copy of the mount, and so is never in the way. */
static void note_end(JobId job)
{
    g_array_append_val(news.ends, job);
    if (geteuid() == 0)
        tell_ends();
    else if (!news.ends_timer)
        news.ends_timer = g_timeout_add(LATEST_END_MS, on_ends_timer, NULL);
}

static void on_journal_line(JobId job, JobState state, const char *place)
{
    bool removed = state == JOB_STATES;
    news.newest = MAX(news.newest, job);
    if (state == JOB_QUEUED || removed) {
        g_autofree char *name = g_strdup_printf(JOB_ID, job);
        watched_announce("jobs", name, !removed);
    }
    if (state >= JOB_DONE) {
        note_end(job);
        request_sweep();
    } else {
        monitor_keep_runner();
    }
    watched_mark_job(job, state >= JOB_DONE);
    FOR_EACH_WORD (path, WORDS("", "jobs", place))
        watched_mark(path);
}

static void take_journal(Message *output)
{
    bool replaced = message_int(output, "replaced");
    news.offset = message_int(output, "offset");
    news.store_watch = (int)message_int(output, "store watch");
    if (replaced)
        news.newest = 0;
    g_autoptr(GVariant) lines = g_variant_dict_lookup_value(output, "lines", NULL);
    for (size_t i = 0; i < g_variant_n_children(lines); i++) {
        JobId job = 0;
        int state = 0;
        g_autofree char *place = NULL;
        g_variant_get_child(lines, i, JOURNAL_LINE_TYPE, &job, &state, &place);
        on_journal_line(job, (JobState)state, place);
    }
    if (g_variant_n_children(lines))
        request_pass();
    if (replaced || message_int(output, "rewritten")) { /* which older jobs changed is not known */
        note_end(0);
        watched_mark_all_jobs();
        request_sweep();
    }
}

static void on_journal(void *unused, Message *output, const GError *error)
{
    news.journal.under_way = false;
    if (!error)
        take_journal(output);
    if (error || news.journal.wanted)
        read_journal();
}

static void read_journal(void)
{
    if (!begin_or_repeat(&news.journal))
        return;
    g_autoptr(Message) input = message_new();
    message_set_int(input, "offset", news.offset);
    message_set_int(input, "store watch", news.store_watch);
    message_set_int(input, "newest", news.newest);
    pool_call(
        &(CallSpec){.function = work_read_journal, .answered = on_journal, .keeps_worker = true},
        input);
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

static void on_prompt_event(const struct inotify_event *event)
{
    bool of_names = event->len && event->mask & (IN_CREATE | IN_DELETE | IN_MOVE);
    const char *mirror = of_names ? watched_mirror_of(event->wd) : NULL;
    if (mirror) {
        watched_announce(mirror, event->name, event->mask & (IN_CREATE | IN_MOVED_TO));
        request_pass();
    } else if (event->mask != IN_MODIFY || streq(event->name, "journal")) {
        read_journal();
    }
    if (event->mask & IN_IGNORED)
        request_sweep();
}

static gboolean on_prompt(int fd, GIOCondition condition, void *unused)
{
    each_event(fd, on_prompt_event);
    return G_SOURCE_CONTINUE;
}

static void on_lazy_event(const struct inotify_event *event)
{
    if (!watched_mark_by_watch(event->wd) && !(event->mask & IN_IGNORED))
        request_sweep();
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

static void on_pass_done(void)
{
    int64_t now = g_get_monotonic_time();
    if (!news.busy)
        return;
    news.busy = false;
    int64_t paid_at = MAX(news.rested, news.began) + (now - news.began) * SHARE;
    int64_t latest = now + (int64_t)BURST_US * SHARE + LONGEST_REST_US;
    news.rested = MIN(paid_at, latest);
    if (!news.due)
        tell_ends();
    if (news.due || events_are_queued())
        request_pass();
}

static void on_round_over(void)
{
    if (!events_send())
        on_pass_done();
}

static gboolean pass(void *unused)
{
    news.began = g_get_monotonic_time();
    news.due = false;
    each_event(notifiers.lazy, on_lazy_event);
    if (!news.lazy_source)
        news.lazy_source = g_unix_fd_add(notifiers.lazy, G_IO_IN, on_lazy, NULL);
    watched_begin_round();
    return G_SOURCE_REMOVE;
}

static void request_pass(void)
{
    int64_t rest_us = news.rested - g_get_monotonic_time() - (int64_t)BURST_US * SHARE;
    news.due = true;
    if (rest_us > 0)
        tell_ends();
    if (!news.busy)
        g_timeout_add((guint)MAX(0, rest_us / 1000), pass, NULL);
    news.busy = true;
}

void monitor_note_change(const char *directory)
{
    watched_mark(directory);
    watched_mark("");
    request_pass();
}

bool monitor_open(Workspace *ws, GError **error)
{
    if (!notifiers_open(ws, error))
        return false;
    g_auto(JournalCursor) cursor = {0};
    journal_read(ws, &cursor, NULL, NULL);
    news.ws = ws;
    news.offset = cursor.offset;
    news.newest = counter_next_id(ws) - 1;
    return true;
}

void monitor_start(void (*ended)(JobId), void (*ready)(void *unused))
{
    news.ended = ended;
    news.ends = g_array_new(FALSE, FALSE, sizeof(JobId));
    events_start(news.ws->mount_point, on_pass_done);
    watched_start(
        &(WatchedHooks){.marked = request_pass, .round_over = on_round_over, .ended = note_end});
    g_unix_fd_add(notifiers.prompt, G_IO_IN, on_prompt, NULL);
    news.lazy_source = g_unix_fd_add(notifiers.lazy, G_IO_IN, on_lazy, NULL);
    watched_add("", ready, NULL);
    read_journal();
    monitor_keep_runner();
}
