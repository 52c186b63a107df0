#include "core/run/link.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#define MESSAGE_LIMIT 32768
#define DELIVERY_TRIES 5
#define SEND_PATIENCE_MS 1000

/* The caller of a runner that is leaving finds its socket closed, and starts the next one. The
 * socket is bound here and handed over, so nobody waits for a runner to come up. */
static bool start_runner(const Workspace *ws, const struct sockaddr_un *address, GError **error)
{
    g_auto(Fd) listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    unlink(address->sun_path);
    if (listener < 0 || fchmod(listener, 0600) != 0 ||
        bind(listener, (const struct sockaddr *)address, sizeof *address) != 0 ||
        listen(listener, SOMAXCONN) != 0)
        return fail_errno(error, "cannot create %s/runner.socket", ws->state);
    g_auto(GStrv) env = g_environ_setenv(g_strdupv(ws->own_env), "MERLINFS_STATE", ws->state, TRUE);
    GSpawnFlags flags =
        G_SPAWN_FILE_AND_ARGV_ZERO | G_SPAWN_STDOUT_TO_DEV_NULL | G_SPAWN_STDERR_TO_DEV_NULL;
    return g_spawn_async_with_pipes_and_fds(
        "/", WORDS("/proc/self/exe", "merlinfs", RUNNER_ARGUMENT, ws->root), (Words)env, flags,
        (GSpawnChildSetupFunc)(void (*)(void))setsid, NULL, -1, -1, -1, &listener,
        &(int){RUNNER_SOCKET_FD}, 1, NULL, NULL, NULL, NULL, error);
}

static int try_connect(const struct sockaddr_un *address)
{
    g_auto(Fd) link = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    return link >= 0 && TEMP_FAILURE_RETRY(
                            connect(link, (const struct sockaddr *)address, sizeof *address)) == 0
               ? g_steal_fd(&link)
               : -1;
}

int link_connect(const Workspace *ws, GError **error)
{
    /* Through a descriptor, since a socket's path may have only 107 bytes. */
    g_auto(Fd) directory = open(ws->state, O_PATH | O_CLOEXEC);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    g_snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/runner.socket",
               directory);
    int link = try_connect(&address);
    if (link >= 0)
        return link;
    g_autofree char *path = path_join(ws->state, "start.lock");
    g_auto(Fd) lock = file_lock(path, error);
    if (lock < 0 || (link = try_connect(&address)) >= 0)
        return link;
    bool absent = errno == ENOENT || errno == ECONNREFUSED;
    if ((!absent || start_runner(ws, &address, error)) && (link = try_connect(&address)) < 0)
        fail_errno(error, "cannot reach the runner of %s", ws->root);
    fd_lock(lock, F_UNLCK, 0, 0, false);
    return link;
}

bool link_send(int link, const Json *message)
{
    char text[MESSAGE_LIMIT];
    size_t size = json_dumpb(message, text, sizeof text, JSON_COMPACT);
    return size <= sizeof text && send(link, text, size, MSG_NOSIGNAL | MSG_DONTWAIT) > 0;
}

Json *link_receive(int link)
{
    char text[MESSAGE_LIMIT];
    ssize_t size = TEMP_FAILURE_RETRY(recv(link, text, sizeof text, 0));
    return size > 0 ? json_loadb(text, (size_t)size, 0, NULL) : NULL;
}

bool link_deliver(const Workspace *ws, Fd *link, const Json *message, GError **error)
{
    for (int tries = 0; tries < DELIVERY_TRIES; tries++) {
        if (*link < 0 && (*link = link_connect(ws, error)) < 0)
            return false;
        if (link_send(*link, message))
            return true;
        if (errno == EAGAIN)
            poll(&(struct pollfd){*link, POLLOUT}, 1, SEND_PATIENCE_MS);
        else
            fd_close(link);
    }
    return fail(error, EIO, "the runner of %s does not answer; see %s/runner.log", ws->root,
                ws->state);
}

void link_look(const Workspace *ws, JobId id)
{
    static Fd link = -1;
    g_autoptr(Json) message = json_pack("{sI}", "look", (json_int_t)id);
    link_deliver(ws, &link, message, NULL);
}

void link_revive(const Workspace *ws)
{
    struct stat info;
    if (store_has_active(ws) && stat(ws->state, &info) == 0 && info.st_uid == geteuid())
        link_look(ws, 0);
}

bool link_watch(const Workspace *ws, Fd *link, JobId id, GError **error)
{
    g_autoptr(Json) message = json_pack("{sI}", "watch", (json_int_t)id);
    return link_deliver(ws, link, message, error);
}

bool link_wait_briefly(const Workspace *ws, JobId id, int milliseconds)
{
    g_auto(Fd) link = -1;
    int64_t deadline = g_get_monotonic_time() + (int64_t)milliseconds * 1000;
    while (store_is_active(ws, id)) {
        int left_ms = (int)((deadline - g_get_monotonic_time()) / 1000);
        if (left_ms <= 0 || (link < 0 && !link_watch(ws, &link, id, NULL)) ||
            poll(&(struct pollfd){link, POLLIN}, 1, left_ms) <= 0)
            return false;
        g_autoptr(Json) news = link_receive(link);
        if (!news)
            fd_close(&link);
    }
    return true;
}
