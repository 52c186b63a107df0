#include "fs/watch/passes.h"

#include "fs/watch/disk.h"
#include "fs/watch/endings.h"
#include "fs/watch/events.h"
#include "fs/watch/job_watches.h"
#include "fs/watch/watched.h"

#include <glib-unix.h>

#define MERGE_DELAY_MS 20 /* in which further changes join a rescan or a deferred event */

/* Each pass adds COST_FACTOR times its duration to a debt, which the passing of time pays off. The
 * next pass waits until the debt is down to FREE_DEBT_US. */
#define COST_FACTOR 10
#define FREE_DEBT_US (20000 * COST_FACTOR)
#define LONGEST_DELAY_US 500000

static struct {
    enum { IDLE, SCHEDULED, UNDER_WAY, OUTDATED } state;
    int64_t began;   /* the last pass */
    int64_t paid_at; /* when the debt will be 0 */
    guint rescan_timer;

    /* Deferred events have caused a request, and are not listened for until the pass reads them. */
    bool has_deferred_events;
} passes;

static gboolean on_rescan_timer(void *unused)
{
    passes.rescan_timer = 0;
    watched_mark_for_rescan();
    passes_request();
    return G_SOURCE_REMOVE;
}

void passes_request_rescan(void)
{
    if (!passes.rescan_timer)
        passes.rescan_timer = g_timeout_add(MERGE_DELAY_MS, on_rescan_timer, NULL);
}

static gboolean on_deferred_timer(void *unused)
{
    passes.has_deferred_events = true;
    passes_request();
    return G_SOURCE_REMOVE;
}

static gboolean on_deferred_readable(int fd, GIOCondition condition, void *unused)
{
    g_timeout_add(MERGE_DELAY_MS, on_deferred_timer, NULL);
    return G_SOURCE_REMOVE;
}

static void listen_for_deferred_events(void)
{
    passes.has_deferred_events = false;
    g_unix_fd_add(disk_inotify.deferred, G_IO_IN, on_deferred_readable, NULL);
}

static void on_deferred_event(const struct inotify_event *event)
{
    JobId job = job_watch_find(event->wd);
    if (job)
        watched_mark_job(job);
    else if (!(event->mask & IN_IGNORED))
        passes_request_rescan();
}

static void add_debt(void)
{
    int64_t now = g_get_monotonic_time();
    int64_t cost = (now - passes.began) * COST_FACTOR;
    int64_t paid_at = MAX(passes.paid_at, passes.began) + cost;
    int64_t latest = now + (int64_t)FREE_DEBT_US + LONGEST_DELAY_US;
    passes.paid_at = MIN(paid_at, latest);
}

static void end_pass(void)
{
    bool is_outdated = passes.state == OUTDATED;
    passes.state = IDLE;
    add_debt();
    if (!is_outdated)
        endings_flush();
    if (is_outdated || events_are_queued())
        passes_request();
}

static void raise_events(void)
{
    events_raise(end_pass);
}

static gboolean begin_pass(void *unused)
{
    passes.state = UNDER_WAY;
    passes.began = g_get_monotonic_time();
    disk_read_events(disk_inotify.deferred, on_deferred_event);
    if (passes.has_deferred_events)
        listen_for_deferred_events();
    watched_scan_marked(raise_events);
    return G_SOURCE_REMOVE;
}

void passes_request(void)
{
    int64_t debt_us = passes.paid_at - g_get_monotonic_time();
    int64_t delay_us = MAX(0, debt_us - (int64_t)FREE_DEBT_US);
    if (delay_us)
        endings_flush(); /* readers of `wait` are not held back with the watchers */
    if (passes.state == IDLE) {
        passes.state = SCHEDULED;
        g_timeout_add((guint)(delay_us / 1000), begin_pass, NULL);
    } else if (passes.state == UNDER_WAY) {
        passes.state = OUTDATED;
    }
}

void passes_start(void)
{
    listen_for_deferred_events();
}
