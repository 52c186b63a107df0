/* The runner has supervisors started, shares out resources and tells those who watch a job when it
 * changes. It changes no job and owns nothing that is not on the disk, so it can be killed at any
 * time. It has one thread, which lets a supervisor be a plain fork. */
#include "core/runner/runner.h"

#include "core/job/counter.h"
#include "core/job/watchdog.h"
#include "core/plan/daemon.h"
#include "core/plan/link.h"
#include "core/runner/launcher.h"
#include "core/runner/queue.h"
#include "core/runner/supervisor.h"
#include "core/runner/tidy.h"

#include <signal.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>

#define SYNC_DELAY_US 1000000
#define MOST_EVENTS 64

typedef struct {
    Fd fd;
    JobId supervises; /* if the link was made along with that job's supervisor */
    enum { WATCHES_NOTHING, WATCHES_JOB, WATCHES_CHILDREN } watches;
    JobId watched; /* for WATCHES_CHILDREN, 0 stands for every job */
} Client;

static struct {
    Workspace *ws;
    Queue *queue;
    Fd poller;
    Client listener;
    GHashTable *clients; /* owns them; some are still connected when we leave */
    GPtrArray *watchers;
    Fd unsent;                 /* UNSENT_FILE */
    struct rlimit descriptors; /* as inherited */
    int64_t sync_due;          /* 0 while all is on the disk */
    Client *syncer;            /* the link to the fork that is flushing, if there is one */
} runner;

/* A client that is far behind is cut off. It then connects again and reads the disk. */
static void tell(void *link, const LinkMessage *message)
{
    const Client *client = link;
    if (client && !link_send(client->fd, message))
        shutdown(client->fd, SHUT_RDWR);
}

static void tell_about(Client *client, LinkMessageKind kind, JobId id)
{
    tell(client, &(LinkMessage){.kind = kind, .job = id});
}

static void sync_soon(void)
{
    if (!runner.sync_due)
        runner.sync_due = g_get_monotonic_time() + SYNC_DELAY_US;
}

static void on_changed(JobId id)
{
    FOR_EACH (Client, client, runner.watchers)
        if (client->watches == WATCHES_JOB && client->watched == id)
            tell_about(client, LINK_CHANGED, id);
}

static bool awaits_end_of(const Client *client, JobId id, JobId parent)
{
    if (client->watches == WATCHES_JOB)
        return client->watched == id;
    return !client->watched || client->watched == parent;
}

static void on_ended(JobId id, JobId parent)
{
    FOR_EACH (Client, client, runner.watchers)
        if (awaits_end_of(client, id, parent))
            tell_about(client, LINK_ENDED, id);
    sync_soon();
}

static void listen_to(Client *client)
{
    epoll_ctl(runner.poller, EPOLL_CTL_ADD, client->fd,
              &(struct epoll_event){.events = EPOLLIN, .data.ptr = client});
}

/* Takes `fd`. NULL if that is -1. */
static Client *add_client(int fd, JobId supervises)
{
    if (fd < 0)
        return NULL;
    Client *client = g_new(Client, 1);
    *client = (Client){.fd = fd, .supervises = supervises};
    g_hash_table_add(runner.clients, client);
    listen_to(client);
    return client;
}

/* Each side gets its end of a link in `*link`, whose closing tells us that the fork has ended. */
static pid_t fork_linked(Fd *link)
{
    Fd ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) {
        fd_exit_if_exhausted();
        return -1;
    }
    pid_t pid = fork();
    bool is_fork = pid == 0;
    *link = is_fork ? ends[1] : ends[0];
    close(is_fork ? ends[0] : ends[1]);
    if (pid < 0)
        fd_close(link);
    return pid;
}

/* A job has no launcher after a restart of the machine, or if it was queued by release 0.1.0. */
static bool start_supervisor(JobId id, const char *launcher, bool give_up)
{
    Fd link = launcher && !give_up ? launcher_ask(runner.ws, launcher, id) : -1;
    if (link < 0 && fork_linked(&link) == 0) {
        daemon_detach(&link);
        if (!give_up) /* giving up must work, however low the inherited limit was */
            setrlimit(RLIMIT_NOFILE, &runner.descriptors);
        supervise(runner.ws, id, give_up, link);
        _exit(0);
    }
    return add_client(link, id) != NULL;
}

/* One flush a second for all jobs costs far less than one for each file. The fork stays in our
 * process group, under our watchdog. */
static void start_sync(void)
{
    JobId settled = queue_first_unfinished(runner.queue);
    Fd link = -1;
    if (fork_linked(&link) == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        close_range(STDERR_FILENO + 1, (unsigned)link - 1, 0);
        close_range((unsigned)link + 1, ~0U, 0);
        _exit(!store_sync(runner.ws, settled, NULL));
    }
    runner.syncer = add_client(link, 0);
    runner.sync_due = 0;
}

static void drop_client(Client *client)
{
    JobId supervised = client->supervises;
    if (client == runner.syncer)
        runner.syncer = NULL;
    queue_disconnect(runner.queue, client);
    if (client->watches)
        g_ptr_array_remove_fast(runner.watchers, client);
    epoll_ctl(runner.poller, EPOLL_CTL_DEL, client->fd, NULL);
    close(client->fd);
    g_hash_table_remove(runner.clients, client);
    if (supervised)
        queue_reap(runner.queue, supervised);
}

static void add_watcher(Client *client, JobId watched)
{
    if (!client->watches)
        g_ptr_array_add(runner.watchers, client);
    client->watched = watched;
}

static void watch_job(Client *client, JobId id)
{
    add_watcher(client, id);
    client->watches = WATCHES_JOB;
    /* The answer covers whatever happened before the client asked. */
    tell_about(client, queue_look(runner.queue, id) ? LINK_CHANGED : LINK_ENDED, id);
}

static void watch_children(Client *client, JobId parent)
{
    add_watcher(client, parent);
    client->watches = WATCHES_CHILDREN;
    tell_about(client, LINK_ENDED, 0);
}

static void look(JobId id)
{
    if (!id) {
        queue_read_settings(runner.queue);
        return;
    }
    queue_look(runner.queue, id);
    sync_soon();
}

static void hear(Client *client)
{
    g_autoptr(LinkMessage) message = link_receive(client->fd);
    if (!message) {
        drop_client(client);
        return;
    }
    switch (message->kind) {
    case LINK_LOOK:
        look(message->job);
        break;
    case LINK_WATCH:
        watch_job(client, message->job);
        break;
    case LINK_WATCH_CHILDREN:
        watch_children(client, message->job);
        break;
    case LINK_CHANGED:
        on_changed(message->job);
        break;
    case LINK_CLAIM:
        queue_take_claim(runner.queue, client, message);
        break;
    default: /* no other kind is meant for the runner */
        break;
    }
}

static void serve_once(int timeout_ms)
{
    struct epoll_event events[MOST_EVENTS];
    int count = epoll_wait(runner.poller, events, MOST_EVENTS, timeout_ms);
    for (int i = 0; i < count; i++) {
        Client *client = events[i].data.ptr;
        if (client == &runner.listener)
            add_client(daemon_accept(), 0);
        else
            hear(client);
    }
    for (JobId id = 0; read(runner.unsent, &id, sizeof id) == sizeof id;)
        look(id);
}

static bool settle_in(GError **error)
{
    getrlimit(RLIMIT_NOFILE, &runner.descriptors);
    rlim_t most = runner.descriptors.rlim_max;
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){.rlim_cur = most, .rlim_max = most});
    g_free(daemon_settle_in(runner.ws));
    runner.listener.fd = DAEMON_LISTENER_FD;
    runner.poller = epoll_create1(EPOLL_CLOEXEC);
    if (runner.poller < 0)
        return fail_errno(error, "cannot start the runner");
    listen_to(&runner.listener);
    runner.clients = g_hash_table_new_full(NULL, NULL, g_free, NULL);
    runner.watchers = g_ptr_array_new();
    return true;
}

/* Advances the queue, and then starts a flush that is due, or waits for the next event. */
static void take_turn(void)
{
    int timeout_ms = queue_advance(runner.queue);
    if (runner.sync_due && !runner.syncer) {
        int64_t until_sync_us = runner.sync_due - g_get_monotonic_time();
        if (until_sync_us <= 0) {
            start_sync();
            return;
        }
        int until_sync_ms = (int)(until_sync_us / 1000 + 1);
        if (timeout_ms < 0 || until_sync_ms < timeout_ms)
            timeout_ms = until_sync_ms;
    }
    serve_once(timeout_ms);
}

static bool serve(Workspace *ws, GError **error)
{
    runner.ws = ws;
    if (!settle_in(error) || !store_open(ws, false, error))
        return false;
    g_autofree char *lock_path = path_join(ws->state, "runner.lock");
    g_auto(Fd) lock = file_lock(lock_path, error);
    if (lock < 0)
        return false;
    g_autofree char *unsent_path = path_join(ws->state, UNSENT_FILE);
    runner.unsent = open(unsent_path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    runner.queue = queue_open(
        ws, &(QueueHooks){.tell = tell, .ended = on_ended, .start_supervisor = start_supervisor});
    sync_soon();
    while (!queue_is_empty(runner.queue) || runner.sync_due || runner.syncer)
        take_turn();
    /* Whoever submitted as we were leaving thinks that we have heard, so we start a successor. */
    watchdog_stop();
    close(runner.listener.fd);
    if (counter_next_id(ws) != queue_first_unfinished(runner.queue))
        link_revive(ws);
    return true;
}

bool runner_serve(Workspace *ws, GError **error)
{
    if (streq(program_invocation_short_name, LAUNCHER_NAME))
        return launcher_serve(ws);
    if (streq(program_invocation_short_name, TIDY_NAME))
        return tidy_serve(ws);
    return serve(ws, error);
}
