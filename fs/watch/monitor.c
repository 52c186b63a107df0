#include "fs/watch/monitor.h"

#include "fs/watch/disk.h"
#include "fs/watch/endings.h"
#include "fs/watch/events.h"
#include "fs/watch/journal.h"
#include "fs/watch/keep_runner.h"
#include "fs/watch/passes.h"
#include "fs/watch/watched.h"

#include <glib-unix.h>

/* An immediate event is about a mirrored collection, the state directory, or a directory above the
 * latter. Whatever moves or replaces the state directory is found out by reading the journal. */
static void on_immediate_event(const struct inotify_event *event)
{
    bool is_about_a_name = event->len && event->mask & NAME_EVENTS;
    const char *mirror = is_about_a_name ? watched_mirror_of(event->wd) : NULL;
    if (mirror) {
        bool appeared = event->mask & (IN_CREATE | IN_MOVED_TO);
        watched_queue_event(mirror, event->name, appeared ? EVENT_CREATED : EVENT_REMOVED);
        passes_request();
    } else if (event->mask != IN_MODIFY || streq(event->name, "journal")) {
        follow_journal();
    }
    bool has_lost_a_watch = event->mask & IN_IGNORED;
    if (has_lost_a_watch)
        passes_request_rescan();
}

static gboolean on_immediate_readable(int fd, GIOCondition condition, void *unused)
{
    disk_read_events(fd, on_immediate_event);
    return G_SOURCE_CONTINUE;
}

bool monitor_open(Workspace *ws, GError **error)
{
    if (!disk_open(ws, error))
        return false;
    follow_journal_from_end(ws);
    return true;
}

void monitor_start(const Workspace *ws, void (*on_ended)(JobId), void (*on_ready)(void *unused))
{
    endings_start(on_ended);
    events_start(ws->mount_point);
    watched_start(passes_request);
    g_unix_fd_add(disk_inotify.immediate, G_IO_IN, on_immediate_readable, NULL);
    passes_start();
    watched_add("", on_ready, NULL);
    follow_journal();
    keep_runner();
}

void monitor_note_change(const char *directory)
{
    watched_mark(directory);
    watched_mark("");
    passes_request();
}
