#include "fs/watch/events.h"

#include "fs/watch/notifier.h"

#include <glib-unix.h>
#include <sys/socket.h>

#define MOST_IN_BATCH 256

static struct {
    const char *mount_point;
    char *device;
    void (*done)(void);
    GQueue queue;
    guint owed;            /* of those, by this round */
    GHashTable *queued;    /* by path */
    GHashTable *in_flight; /* likewise, and owns them */
    pid_t notifier;
    Fd socket;
} events;

static void event_free(void *event)
{
    g_free(((Event *)event)->path);
    g_free(event);
}

void events_start(const char *mount_point, void (*done)(void))
{
    events.mount_point = mount_point;
    events.device = notifier_device(AT_FDCWD, mount_point);
    events.done = done;
    events.queued = g_hash_table_new(g_str_hash, g_str_equal);
    events.in_flight = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, event_free);
}

void events_add(const char *path, const Pattern *pattern, EventKind kind)
{
    Event *event = g_hash_table_lookup(events.queued, path);
    if (event) {
        event->kind = kind <= EVENT_REMOVED ? kind : MIN(kind, event->kind);
        return;
    }
    event = g_memdup2(&(Event){g_strdup(path), kind, pattern}, sizeof *event);
    g_hash_table_insert(events.queued, event->path, event);
    g_queue_push_tail(&events.queue, event);
}

bool events_are_queued(void)
{
    return events.queue.length > 0;
}

/* What a dead notifier may not have raised gets one more try, unless there is later news of it. */
static gboolean requeue(void *path, void *data, void *unused)
{
    Event *event = data;
    if (event->is_second_try || g_hash_table_contains(events.queued, path))
        return FALSE;
    event->is_second_try = true;
    g_hash_table_insert(events.queued, path, event);
    g_queue_push_head(&events.queue, event);
    return TRUE;
}

static void end_batch(bool raised)
{
    if (!raised)
        g_hash_table_foreach_steal(events.in_flight, requeue, NULL);
    g_hash_table_remove_all(events.in_flight);
}

static bool send_batch(void);

static gboolean on_answer(int fd, GIOCondition condition, void *unused)
{
    bool alive = read(fd, &(char){0}, 1) == 1;
    if (!alive) { /* the next batch starts another */
        fd_close(&events.socket);
        events.notifier = 0;
    }
    end_batch(alive);
    if (!send_batch())
        events.done();
    return alive;
}

static bool start_notifier(void)
{
    int ends[2];
    if (!events.device || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    g_auto(Fd) ours = ends[0], theirs = ends[1];
    if (!g_spawn_async_with_fds(NULL,
                                (char **)WORDS("/proc/self/exe", "merlinfs", NOTIFIER_ARGUMENT,
                                               events.mount_point, events.device),
                                NULL, G_SPAWN_FILE_AND_ARGV_ZERO | G_SPAWN_DO_NOT_REAP_CHILD, NULL,
                                NULL, &events.notifier, theirs, -1, -1, NULL))
        return false;
    events.socket = g_steal_fd(&ours);
    g_unix_fd_add(events.socket, G_IO_IN | G_IO_HUP, on_answer, NULL);
    return true;
}

static int action_for(const Event *event)
{
    bool directory = pattern_is_directory(event->pattern);
    switch (event->kind) {
    case EVENT_CREATED:
        return directory                   ? NOTIFY_NEW_DIRECTORY
               : event->pattern->view.link ? NOTIFY_NEW_LINK
                                           : NOTIFY_NEW_FILE;
    case EVENT_REMOVED:
        return directory ? NOTIFY_REMOVE_DIRECTORY : NOTIFY_REMOVE;
    default:
        return event->kind == EVENT_CHANGED ? NOTIFY_CHANGE : NOTIFY_GROW;
    }
}

static bool send_batch(void)
{
    g_autoptr(GString) batch = g_string_new(NULL);
    for (int count = 0;
         count < MOST_IN_BATCH && events.owed && batch->len + PATH_MAX < NOTIFIER_BATCH_BYTES;
         count++, events.owed--) {
        Event *event = g_queue_pop_head(&events.queue);
        g_hash_table_remove(events.queued, event->path);
        g_hash_table_replace(events.in_flight, event->path, event);
        g_string_append_len(g_string_append_c(batch, (char)action_for(event)), event->path,
                            (gssize)strlen(event->path) + 1);
    }
    if (batch->len && (events.notifier || start_notifier()) &&
        send(events.socket, batch->str, batch->len, MSG_NOSIGNAL) > 0)
        return true;
    end_batch(false);
    return false;
}

bool events_send(void)
{
    events.owed = events.queue.length;
    return send_batch();
}

bool events_is_notifier(pid_t pid)
{
    return pid && pid == events.notifier;
}

const Event *events_being_raised(const char *path)
{
    return g_hash_table_lookup(events.in_flight, path);
}

void events_raised(const char *path)
{
    g_hash_table_remove(events.in_flight, path);
}
