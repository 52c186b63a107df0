#include "fs/watch/disk.h"

#include "fs/worker/worker.h"

DiskInotify disk_inotify;

int disk_watch_state(const Workspace *ws)
{
    return inotify_add_watch(disk_inotify.immediate, ws->state, IN_MODIFY | IN_MOVED_TO);
}

bool disk_open(const Workspace *ws, GError **error)
{
    disk_inotify.immediate = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    disk_inotify.deferred = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    if (disk_inotify.immediate < 0 || disk_inotify.deferred < 0 || disk_watch_state(ws) < 0)
        return fail_errno(error, "cannot watch %s (see fs.inotify.max_user_instances)", ws->state);
    worker_share(disk_inotify.immediate);
    worker_share(disk_inotify.deferred);
    return true;
}

void disk_read_events(int inotify, void (*visit)(const struct inotify_event *))
{
    _Alignas(struct inotify_event) char buffer[16384];
    ssize_t size = 0;
    do {
        size = read(inotify, buffer, sizeof buffer);
        for (ssize_t at = 0; at < size;) {
            const struct inotify_event *event = (const struct inotify_event *)(buffer + at);
            visit(event);
            at += (ssize_t)(sizeof *event + event->len);
        }
    } while (size > (ssize_t)sizeof buffer / 2); /* a shorter read has emptied the queue */
}

void disk_watch_nearest(const Workspace *ws, int inotify, const char *directory, uint32_t events)
{
    g_autofree char *path = g_strdup(directory);
    while (*path && !path_below(path, ws->mount_point)) {
        if (inotify_add_watch(inotify, path, events | IN_MASK_ADD) >= 0)
            return;
        char *slash = strrchr(path, '/');
        if (!slash)
            return;
        *slash = '\0';
    }
}
