#include "fs/watch/endings.h"

#define LONGEST_DELAY_MS 30

static struct {
    void (*on_ended)(JobId job);
    GArray *unreported; /* of JobId */
    guint timer;
} endings;

void endings_start(void (*on_ended)(JobId job))
{
    endings.on_ended = on_ended;
    endings.unreported = g_array_new(FALSE, FALSE, sizeof(JobId));
}

void endings_report_now(JobId job)
{
    endings.on_ended(job);
}

void endings_flush(void)
{
    g_clear_handle_id(&endings.timer, g_source_remove);
    for (guint i = 0; i < endings.unreported->len; i++)
        endings_report_now(g_array_index(endings.unreported, JobId, i));
    g_array_set_size(endings.unreported, 0);
}

static gboolean on_timer(void *unused)
{
    endings.timer = 0;
    endings_flush();
    return G_SOURCE_REMOVE;
}

void endings_add(JobId job)
{
    /* Root's notifier always has a private copy of the mount, and so never hinders an unmount. */
    if (geteuid() == 0) {
        endings_report_now(job);
        return;
    }
    g_array_append_val(endings.unreported, job);
    if (!endings.timer)
        endings.timer = g_timeout_add(LONGEST_DELAY_MS, on_timer, NULL);
}
