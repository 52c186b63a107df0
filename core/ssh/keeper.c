/* Logging in takes six round trips, more than all else in a short run. So a finished job leaves its
 * connection to a keeper: a process that runs the next jobs' commands on it, one at a time, and
 * leaves when none has come for a while or anything goes wrong. A job never depends on one. */
#include "core/ssh/kept.h"
#include "core/ssh/module.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#define DRAINING_LIMIT_S 10
/* The patience between jobs: a board may have restarted, and then a new connection is quicker. */
#define STALE_S 3

static char packet[PACKET_LIMIT + 2];

static void drop_output(Connection *to)
{
    for (int stream = 0; stream < SSH_STREAMS; stream++)
        g_string_truncate(to->public.received[stream], 0);
}

static void pass_on_output(Connection *to, int client)
{
    for (int stream = 0; stream < SSH_STREAMS; stream++) {
        const GString *text = to->public.received[stream];
        for (size_t at = 0; at < text->len; at += PACKET_LIMIT)
            kept_say(client, (char)stream, text->str + at, text->len - at);
    }
    drop_output(to);
}

static bool pass_on_input(Connection *to, size_t packet_size, GError **error)
{
    if (packet[0] == SAY_END)
        return session_send_end(&to->public, error);
    return session_send(&to->public, packet + 1, packet_size - 1, error);
}

/* Passes bytes both ways, until the client or the command has ended. */
static bool relay(Connection *to, int client, GError **error)
{
    while (!to->public.ended) {
        ssize_t size = recv(client, packet, PACKET_LIMIT + 1, MSG_DONTWAIT);
        if (size == 0 || (size < 0 && errno != EAGAIN))
            break;
        bool ok = size > 0 ? pass_on_input(to, (size_t)size, error)
                           : session_receive(to, client, TICK_MS, error);
        if (!ok)
            return false;
        pass_on_output(to, client);
    }
    return true;
}

/* Executes one client's command. False if the connection should be kept no longer. */
static bool serve(Connection *to, int client, double patience_s)
{
    ssize_t size = recv(client, packet, PACKET_LIMIT + 1, 0);
    if (size <= 0 || packet[0] != SAY_COMMAND)
        return false;
    packet[size] = '\0';
    to->wire.heard = g_get_monotonic_time();
    if (!session_execute(to, packet + 1, NULL))
        return false;
    to->wire.patience_s = patience_s;
    kept_say(client, SAY_READY, to->public.fingerprint, strlen(to->public.fingerprint));

    g_autoptr(GError) error = NULL;
    bool ok = relay(to, client, &error);
    pass_on_output(to, client);
    if (ok)
        kept_say(client, SAY_END, "", 0);
    else
        kept_say(client, SAY_FAILURE, error->message, strlen(error->message));
    return ok;
}

/* Ends the input of the last job's command, and waits for it to leave. */
static bool finish_command(Connection *to)
{
    int64_t deadline = g_get_monotonic_time() + (int64_t)DRAINING_LIMIT_S * G_USEC_PER_SEC;
    if (!to->public.ended && !to->has_sent_end && !session_send_end(&to->public, NULL))
        return false;
    while (!to->public.ended) {
        if (g_get_monotonic_time() > deadline || !session_receive(to, -1, TICK_MS, NULL))
            return false;
        drop_output(to);
    }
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
    struct pollfd fds[] = {{.fd = *listener, .events = POLLIN},
                           {.fd = to->wire.socket, .events = POLLRDHUP}};
    poll(fds, G_N_ELEMENTS(fds), (int)MIN(to->keep_s * 1000, G_MAXINT));
    bool server_has_left = fds[1].revents != 0;
    int client = server_has_left ? -1 : kept_accept(*listener);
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

/* The keeper must not inherit the job's locks. */
static void close_all_but(int one, int other)
{
    unsigned low = (unsigned)MIN(one, other);
    unsigned high = (unsigned)MAX(one, other);
    close_range(0, low - 1, 0);
    close_range(low + 1, high - 1, 0);
    close_range(high + 1, G_MAXUINT, 0);
    for (int stream = 0; stream <= STDERR_FILENO; stream++)
        open("/dev/null", O_RDWR);
}

/* This forks twice, so that the keeper is no child of the job. */
void keeper_start(Connection *to)
{
    g_auto(Fd) listener = kept_listen(&to->identity);
    if (listener < 0)
        return;
    pid_t child = fork();
    if (child < 0)
        return;
    if (child == 0) {
        close_all_but(listener, to->wire.socket);
        to->wire.proxy_log = -1;
        prctl(PR_SET_NAME, "merlinfs-ssh"); /* here, so that it has it before the job can end */
        if (chdir("/") == 0 && fork() == 0)
            keep(to, listener);
        _exit(0);
    }
    (void)TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    fail(&to->wire.broken, ENOTCONN, "handed over");
}
