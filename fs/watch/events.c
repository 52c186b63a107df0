#include "fs/watch/events.h"

#include "fs/watch/notifier.h"

#include <glib-unix.h>
#include <sys/socket.h>

#define MOST_IN_BATCH 256

static struct {
    GQueue queue;
    GHashTable *queued; /* the same events, by path */
    guint due;          /* how many of them events_raise() has still to send */
    void (*on_done)(void);
    GHashTable *batch; /* the events that were sent, by path; it owns them */
} events;

static struct {
    enum { ABSENT, IDLE, RAISING } state;
    pid_t pid;
    Fd socket;
    const char *mount_point;
    char *device;
} notifier;

static void event_free(void *data)
{
    Event *event = data;
    g_free(event->path);
    g_free(event);
}

void events_start(const char *mount_point)
{
    notifier.mount_point = mount_point;
    notifier.device = notifier_device(AT_FDCWD, mount_point);
    events.queued = g_hash_table_new(g_str_hash, g_str_equal);
    events.batch = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, event_free);
}

/* Of two events for one path, the later stands, unless the earlier one says more. */
static EventKind merge_kinds(EventKind earlier, EventKind later)
{
    bool is_about_name = later == EVENT_CREATED || later == EVENT_REMOVED;
    return is_about_name || earlier == EVENT_GROWN ? later : earlier;
}

void events_add(const char *directory, const char *name, EventKind kind)
{
    g_autofree char *path = path_join(directory, name);
    Event *event = g_hash_table_lookup(events.queued, path);
    if (event) {
        event->kind = merge_kinds(event->kind, kind);
        return;
    }
    event = g_new(Event, 1);
    *event = (Event){.path = g_strdup(path), .kind = kind, .pattern = pattern_find(path)};
    g_hash_table_insert(events.queued, event->path, event);
    g_queue_push_tail(&events.queue, event);
}

bool events_are_queued(void)
{
    return events.queue.length > 0;
}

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

/* Each event that a dead notifier may not have raised gets one more try, unless its path has a
 * later one. */
static void requeue_batch(void)
{
    g_hash_table_foreach_steal(events.batch, requeue, NULL);
    g_hash_table_remove_all(events.batch);
}

static char action_for(const Event *event)
{
    bool is_directory = pattern_is_directory(event->pattern);
    switch (event->kind) {
    case EVENT_CREATED:
        if (is_directory)
            return NOTIFY_NEW_DIRECTORY;
        return event->pattern->view.link ? NOTIFY_NEW_LINK : NOTIFY_NEW_FILE;
    case EVENT_REMOVED:
        return is_directory ? NOTIFY_REMOVE_DIRECTORY : NOTIFY_REMOVE;
    case EVENT_CHANGED:
        return NOTIFY_CHANGE;
    case EVENT_GROWN:
        return NOTIFY_GROW;
    }
    g_assert_not_reached();
}

/* Moves due events from the queue to the batch, and gives the packet for them. */
static GString *fill_batch(void)
{
    GString *packet = g_string_new(NULL);
    for (int count = 0; count < MOST_IN_BATCH && events.due; count++) {
        if (packet->len + PATH_MAX >= NOTIFIER_BATCH_BYTES)
            break;
        Event *event = g_queue_pop_head(&events.queue);
        events.due--;
        g_hash_table_remove(events.queued, event->path);
        g_hash_table_replace(events.batch, event->path, event);
        g_string_append_c(packet, action_for(event));
        g_string_append_len(packet, event->path, (gssize)strlen(event->path) + 1);
    }
    return packet;
}

static gboolean on_notifier_readable(int fd, GIOCondition condition, void *unused);

static bool start_notifier(void)
{
    int ends[2];
    if (!notifier.device || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    g_auto(Fd) ours = ends[0];
    g_auto(Fd) theirs = ends[1];
    Words command = WORDS("/proc/self/exe", "merlinfs", NOTIFIER_ARGUMENT, notifier.mount_point,
                          notifier.device);
    GSpawnFlags flags = G_SPAWN_FILE_AND_ARGV_ZERO | G_SPAWN_DO_NOT_REAP_CHILD;
    if (!g_spawn_async_with_fds(NULL, (char **)command, NULL, flags, NULL, NULL, &notifier.pid,
                                theirs, -1, -1, NULL))
        return false;
    notifier.state = IDLE;
    notifier.socket = g_steal_fd(&ours);
    g_unix_fd_add(notifier.socket, G_IO_IN | G_IO_HUP, on_notifier_readable, NULL);
    return true;
}

static bool send_packet(const GString *packet)
{
    if (notifier.state == ABSENT && !start_notifier())
        return false;
    return send(notifier.socket, packet->str, packet->len, MSG_NOSIGNAL) > 0;
}

static void send_next_batch(void)
{
    g_autoptr(GString) packet = fill_batch();
    if (packet->len && send_packet(packet)) {
        notifier.state = RAISING;
        return;
    }
    requeue_batch();
    events.on_done();
}

static gboolean on_notifier_readable(int fd, GIOCondition condition, void *unused)
{
    bool had_batch = notifier.state == RAISING;
    char reply = 0;
    bool is_alive = read(fd, &reply, 1) == 1;
    if (is_alive) {
        notifier.state = IDLE;
        g_hash_table_remove_all(events.batch);
    } else {
        notifier.state = ABSENT;
        fd_close(&notifier.socket);
        requeue_batch();
    }
    if (had_batch)
        send_next_batch();
    return is_alive ? G_SOURCE_CONTINUE : G_SOURCE_REMOVE;
}

void events_raise(void (*on_done)(void))
{
    events.due = events.queue.length;
    events.on_done = on_done;
    send_next_batch();
}

bool events_is_notifier(pid_t pid)
{
    return notifier.state != ABSENT && pid == notifier.pid;
}

const Event *events_being_raised(const char *path)
{
    return g_hash_table_lookup(events.batch, path);
}

void events_raised(const char *path)
{
    g_hash_table_remove(events.batch, path);
}
