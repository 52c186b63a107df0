/* Logging in takes six round trips, more than all else in a short run. So a finished job leaves its
 * connection to a keeper: a process that runs the next jobs' commands on it, one at a time, and
 * leaves when none has come for a while or anything goes wrong. A job never depends on one. */
#include "core/ssh/private.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>

#define DRAINING_LIMIT_S 10
#define STALE_S 3 /* a board may have restarted meanwhile, and then a new connection is quicker */

static char packet[PACKET_LIMIT + 2];

/* In the abstract namespace, so that nothing is left behind. */
static int open_socket(const Connection *to, bool listens)
{
    struct sockaddr_un address = {AF_UNIX};
    g_snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "merlinfs-ssh-%s",
               to->identity.hex);
    g_auto(Fd) fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    bool ok = listens
                  ? bind(fd, (struct sockaddr *)&address, sizeof address) == 0 && listen(fd, 1) == 0
                  : connect(fd, (struct sockaddr *)&address, sizeof address) == 0;
    return ok ? g_steal_fd(&fd) : -1;
}

/* Takes `fd`. Anyone may use such a socket, so both ends check the other's user. */
static int if_ours(int fd)
{
    struct ucred peer = {0};
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) != 0 ||
        peer.uid != geteuid())
        fd_close(&fd);
    return fd;
}

int keeper_dial(const Connection *to)
{
    return if_ours(open_socket(to, false));
}

ssize_t keeper_say(int fd, char kind, const char *bytes, size_t size, int flags)
{
    struct iovec parts[] = {{&kind, 1}, {(void *)bytes, MIN(size, PACKET_LIMIT)}};
    ssize_t sent =
        sendmsg(fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, flags | MSG_NOSIGNAL);
    return sent > 0 ? sent - 1 : -1;
}

static void pass_on(Connection *to, int client)
{
    for (int stream = 0; stream < SSH_STREAMS; stream++) {
        GString *text = to->public.received[stream];
        for (size_t at = 0; client >= 0 && at < text->len; at += PACKET_LIMIT)
            keeper_say(client, (char)stream, text->str + at, text->len - at, 0);
        g_string_truncate(text, 0);
    }
}

static bool obey(Connection *to, size_t size, GError **error)
{
    return packet[0] == SAY_END ? session_send_end(to, error)
                                : session_send(to, packet + 1, size - 1, error);
}

/* Until the client or the command has ended. */
static bool relay(Connection *to, int client, GError **error)
{
    for (ssize_t size = -1; size && !to->public.ended; pass_on(to, client)) {
        size = recv(client, packet, PACKET_LIMIT + 1, MSG_DONTWAIT);
        if (size < 0 && errno != EAGAIN)
            break;
        if (size > 0 ? !obey(to, (size_t)size, error)
                     : size && !session_receive(to, client, TICK_MS, error))
            return false;
    }
    return true;
}

static bool serve(Connection *to, int client)
{
    g_autoptr(GError) error = NULL;
    double patience_s = to->wire.patience_s;
    ssize_t size = recv(client, packet, PACKET_LIMIT + 1, 0);
    packet[MAX(size, 1)] = '\0';
    to->wire.patience_s = STALE_S;
    to->wire.heard = g_get_monotonic_time();
    if (size <= 0 || packet[0] != SAY_COMMAND || !session_execute(to, packet + 1, NULL))
        return false;
    to->wire.patience_s = patience_s;
    keeper_say(client, SAY_READY, to->public.fingerprint, strlen(to->public.fingerprint), 0);
    bool ok = relay(to, client, &error);
    const char *failure = ok ? "" : error->message;
    pass_on(to, client);
    keeper_say(client, ok ? SAY_END : SAY_FAILURE, failure, strlen(failure), 0);
    return ok;
}

static bool finish_command(Connection *to)
{
    int64_t deadline = g_get_monotonic_time() + (int64_t)DRAINING_LIMIT_S * G_USEC_PER_SEC;
    if (!to->public.ended && !to->has_sent_end && !session_send_end(to, NULL))
        return false;
    for (; !to->public.ended; pass_on(to, -1))
        if (g_get_monotonic_time() > deadline || !session_receive(to, -1, TICK_MS, NULL))
            return false;
    to->wire.blocks = true;
    return libssh2_channel_free(g_steal_pointer(&to->command)) == 0 && !to->wire.broken;
}

/* Takes the listener: while a client is served, others connect by themselves. */
static int await_client(const Connection *to, Fd *listener)
{
    struct pollfd fds[] = {{*listener, POLLIN}, {to->wire.socket, POLLRDHUP}};
    poll(fds, G_N_ELEMENTS(fds), (int)MIN(to->keep_s * 1000, G_MAXINT));
    int client = fds[1].revents ? -1 : if_ours(accept(*listener, NULL, NULL));
    fd_close(listener);
    return client;
}

static G_NORETURN void keep(Connection *to, Fd listener)
{
    setsid();
    prctl(PR_SET_NAME, "merlinfs-ssh");
    for (int number = 1; number < SIGRTMIN; number++)
        (void)signal(number, SIG_DFL);
    to->wire.is_kept = true;
    while (listener >= 0 && finish_command(to)) {
        g_auto(Fd) client = await_client(to, &listener);
        if (client >= 0 && serve(to, client))
            listener = open_socket(to, true);
    }
    libssh2_session_disconnect(to->session, "done");
    _exit(0);
}

/* The job's locks must not live on. */
static void close_all_but(int one, int other)
{
    unsigned low = (unsigned)MIN(one, other), high = (unsigned)MAX(one, other);
    close_range(0, low - 1, 0);
    close_range(low + 1, high - 1, 0);
    close_range(high + 1, G_MAXUINT, 0);
    for (int stream = 0; stream <= STDERR_FILENO; stream++)
        open("/dev/null", O_RDWR);
}

void keeper_start(Connection *to)
{
    g_auto(Fd) listener = open_socket(to, true);
    pid_t parent = listener < 0 ? -1 : fork();
    if (parent == 0) {
        close_all_but(listener, to->wire.socket);
        to->wire.proxy_log = -1;
        if (chdir("/") == 0 && fork() == 0)
            keep(to, listener);
        _exit(0);
    }
    if (parent > 0) {
        (void)TEMP_FAILURE_RETRY(waitpid(parent, NULL, 0));
        fail(&to->wire.broken, ENOTCONN, "handed over");
    }
}
