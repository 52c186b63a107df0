/* Logging in takes six round trips, more than all else in a short run. So a finished job leaves its
 * connection to a keeper: a process that runs the next jobs' commands on it, one at a time, and
 * leaves when none has come for a while or anything goes wrong. A job never depends on one. */
#include "core/ssh/kept.h"
#include "core/ssh/private.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#define DRAINING_LIMIT_S 10
#define STALE_S 3 /* a board may have restarted meanwhile, and then a new connection is quicker */

static char packet[PACKET_LIMIT + 2];

static void pass_on(Connection *to, int client)
{
    for (int stream = 0; stream < SSH_STREAMS; stream++) {
        GString *text = to->public.received[stream];
        for (size_t at = 0; client >= 0 && at < text->len; at += PACKET_LIMIT)
            kept_say(client, (char)stream, text->str + at, text->len - at);
        g_string_truncate(text, 0);
    }
}

static bool obey(Connection *to, size_t size, GError **error)
{
    return packet[0] == SAY_END ? session_send_end(&to->public, error)
                                : session_send(&to->public, packet + 1, size - 1, error);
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

static bool serve(Connection *to, int client, double patience_s)
{
    g_autoptr(GError) error = NULL;
    ssize_t size = recv(client, packet, PACKET_LIMIT + 1, 0);
    packet[MAX(size, 1)] = '\0';
    to->wire.heard = g_get_monotonic_time();
    if (size <= 0 || packet[0] != SAY_COMMAND || !session_execute(to, packet + 1, NULL))
        return false;
    to->wire.patience_s = patience_s;
    kept_say(client, SAY_READY, to->public.fingerprint, strlen(to->public.fingerprint));
    bool ok = relay(to, client, &error);
    const char *failure = ok ? "" : error->message;
    pass_on(to, client);
    kept_say(client, ok ? SAY_END : SAY_FAILURE, failure, strlen(failure));
    return ok;
}

static bool finish_command(Connection *to)
{
    int64_t deadline = g_get_monotonic_time() + (int64_t)DRAINING_LIMIT_S * G_USEC_PER_SEC;
    if (!to->public.ended && !to->has_sent_end && !session_send_end(&to->public, NULL))
        return false;
    for (; !to->public.ended; pass_on(to, -1))
        if (g_get_monotonic_time() > deadline || !session_receive(to, -1, TICK_MS, NULL))
            return false;
    to->wire.blocks = true;
    return libssh2_channel_free(g_steal_pointer(&to->command)) == 0 && !to->wire.broken;
}

/* Opening the next command's channel now spares its job a round trip. */
static bool get_ready(Connection *to)
{
    to->wire.patience_s = STALE_S;
    to->command = libssh2_channel_open_session(to->session);
    return !to->wire.broken;
}

/* Takes the listener: while a client is served, others connect by themselves. */
static int await_client(const Connection *to, Fd *listener)
{
    struct pollfd fds[] = {{*listener, POLLIN}, {to->wire.socket, POLLRDHUP}};
    poll(fds, G_N_ELEMENTS(fds), (int)MIN(to->keep_s * 1000, G_MAXINT));
    int client = fds[1].revents ? -1 : kept_accept(*listener);
    fd_close(listener);
    return client;
}

static G_NORETURN void keep(Connection *to, Fd listener)
{
    setsid();
    for (int number = 1; number < SIGRTMIN; number++)
        (void)signal(number, SIG_DFL);
    to->wire.is_kept = true;
    double patience_s = to->wire.patience_s;
    while (listener >= 0 && finish_command(to) && get_ready(to)) {
        g_auto(Fd) client = await_client(to, &listener);
        if (client >= 0 && serve(to, client, patience_s))
            listener = kept_listen(&to->identity);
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
    g_auto(Fd) listener = kept_listen(&to->identity);
    pid_t parent = listener < 0 ? -1 : fork();
    if (parent == 0) {
        close_all_but(listener, to->wire.socket);
        to->wire.proxy_log = -1;
        prctl(PR_SET_NAME, "merlinfs-ssh"); /* here, so that it has it before the job can end */
        if (chdir("/") == 0 && fork() == 0)
            keep(to, listener);
        _exit(0);
    }
    if (parent > 0) {
        (void)TEMP_FAILURE_RETRY(waitpid(parent, NULL, 0));
        fail(&to->wire.broken, ENOTCONN, "handed over");
    }
}
