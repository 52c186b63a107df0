/* A connection of the job's own, its command's streams and its forwarded port. */
#include "core/ssh/module.h"

#include <sys/socket.h>

/* The ciphers for which CPUs have instructions come first. */
#define CIPHERS                                                                       \
    "aes128-gcm@openssh.com,aes128-ctr,aes256-gcm@openssh.com,aes256-ctr,aes192-ctr," \
    "chacha20-poly1305@openssh.com"
#define KEEPALIVE_S 2 /* the least that libssh2 takes */
#define BUFFER_LIMIT (4 << 20)

static char chunk[65536];

static void session_free(Connection *to)
{
    if (to->session && to->public.fingerprint)
        libssh2_session_disconnect(to->session, "done");
    /* With a broken wire, libssh2 frees its channels without waiting for the other side. */
    if (!to->wire.broken)
        fail(&to->wire.broken, ENOTCONN, "closed");
    g_clear_pointer(&to->session, libssh2_session_free);
    wire_close(&to->wire);
    fd_close(&to->listener);
    fd_close(&to->client);
    ssh_clear(&to->public);
    g_free(to);
}

static bool session_connect(Connection *to, Step *step, const Endpoint *endpoint, GError **error)
{
    g_autofree char *passphrase = workspace_getenv(step->plan->ws, SSH_PASSPHRASE_VARIABLE);
    to->session = wire_new_session(&to->wire);
    wire_prefer(to->session, LIBSSH2_METHOD_CRYPT_CS, CIPHERS);
    wire_prefer(to->session, LIBSSH2_METHOD_CRYPT_SC, CIPHERS);
    libssh2_keepalive_config(to->session, 1, KEEPALIVE_S);
    if (!wire_open(&to->wire, step, endpoint, error))
        return false;
    to->public.fingerprint = hostkey_handshake(&to->wire, step, to->session, endpoint, error);
    if (!to->public.fingerprint)
        return false;
    return login_by_key(&to->wire, to->session, endpoint, passphrase, error);
}

bool session_execute(Connection *to, const char *command, GError **error)
{
    to->wire.blocks = true;
    to->public.ended = false;
    to->has_sent_end = false;
    if (!to->command) /* a keeper has opened it ahead of time */
        to->command = libssh2_channel_open_session(to->session);
    if (!to->command || libssh2_channel_exec(to->command, command) != 0)
        return wire_fail(&to->wire, to->session, "starting a shell", error);
    to->wire.blocks = false;
    return true;
}

/* Adds to `*total` what has come on one of the command's streams. False if reading then failed. */
static bool read_stream(Connection *to, int stream, ssize_t *total)
{
    for (ssize_t taken = 0; taken < BUFFER_LIMIT;) {
        ssize_t count = libssh2_channel_read_ex(to->command, stream, chunk, sizeof chunk);
        if (count <= 0)
            return count == 0 || count == LIBSSH2_ERROR_EAGAIN;
        g_string_append_len(to->public.received[stream], chunk, count);
        taken += count;
        *total += count;
    }
    return true;
}

/* Gives the number of bytes, or -1. A failure is told only once all bytes before it are given. */
static ssize_t read_streams(Connection *to, GError **error)
{
    ssize_t total = 0;
    for (int stream = 0; stream < SSH_STREAMS; stream++) {
        if (!read_stream(to, stream, &total) && total == 0) {
            wire_fail(&to->wire, to->session, "reading", error);
            return -1;
        }
    }
    to->public.ended = libssh2_channel_eof(to->command) == 1;
    return total;
}

/* libssh2 may have taken packets off the wire while it was asked for something else. */
static bool has_unread(const Connection *to)
{
    unsigned long of_command = 0, of_tunnel = 0;
    libssh2_channel_window_read_ex(to->command, &of_command, NULL);
    if (to->tunnel)
        libssh2_channel_window_read_ex(to->tunnel, &of_tunnel, NULL);
    return of_command || of_tunnel;
}

static bool wait_for_data(Connection *to, int wake, int timeout_ms, GError **error)
{
    struct pollfd fds[] = {{.fd = to->wire.socket, .events = POLLIN},
                           {.fd = wake, .events = POLLIN},
                           {.fd = to->listener, .events = POLLIN},
                           {.fd = to->tunnel ? to->client : -1, .events = POLLIN}};
    libssh2_keepalive_send(to->session, NULL);
    return has_unread(to) ||
           wire_poll(&to->wire, fds, G_N_ELEMENTS(fds), MIN(timeout_ms, TICK_MS), error);
}

/* The command may take no more input until its output has been read. */
static bool wait_for_room(Connection *to, LIBSSH2_CHANNEL *channel, GError **error)
{
    if (read_streams(to, error) < 0)
        return false;
    return libssh2_channel_window_write(channel) > 0 || wait_for_data(to, -1, TICK_MS, error);
}

static bool write_all(Connection *to, LIBSSH2_CHANNEL *channel, const char *bytes, size_t size,
                      GError **error)
{
    while (size && !to->public.ended) {
        ssize_t count = libssh2_channel_write(channel, bytes, size);
        if (count > 0) {
            bytes += count;
            size -= (size_t)count;
        } else if (count == LIBSSH2_ERROR_CHANNEL_CLOSED) {
            return true;
        } else if (count && count != LIBSSH2_ERROR_EAGAIN) {
            return wire_fail(&to->wire, to->session, "sending", error);
        } else if (!wait_for_room(to, channel, error)) {
            return false;
        }
    }
    return step_check_stop(error);
}

bool session_send(Ssh *ssh, const char *bytes, size_t size, GError **error)
{
    Connection *to = (Connection *)ssh;
    return write_all(to, to->command, bytes, size, error);
}

bool session_send_end(Ssh *ssh, GError **error)
{
    Connection *to = (Connection *)ssh;
    to->has_sent_end = true;
    return libssh2_channel_send_eof(to->command) == 0 ||
           wire_fail(&to->wire, to->session, "sending", error);
}

/* A failure to connect means that nothing listens yet, and leaves `tunnel` NULL for a later try.
 * Any other is the server's policy. */
static bool open_tunnel(Connection *to, GError **error)
{
    char *cause = NULL;
    to->wire.blocks = true;
    to->tunnel = libssh2_channel_direct_tcpip(to->session, "127.0.0.1", to->port);
    to->wire.blocks = false;
    libssh2_session_last_error(to->session, &cause, NULL, 0);
    if (to->tunnel || strstr(cause, "connect failed"))
        return true;
    return wire_fail(&to->wire, to->session, "forwarding a port (see AllowTcpForwarding)", error);
}

static void relay_to_client(Connection *to)
{
    for (;;) {
        ssize_t count = libssh2_channel_read(to->tunnel, chunk, sizeof chunk);
        if (count <= 0)
            break;
        fd_write(to->client, chunk, (size_t)count);
    }
    if (libssh2_channel_eof(to->tunnel) == 1)
        fd_close(&to->client);
}

static bool relay_from_client(Connection *to, GError **error)
{
    char request[4096];
    ssize_t count = recv(to->client, request, sizeof request, MSG_DONTWAIT);
    if (count > 0)
        return write_all(to, to->tunnel, request, (size_t)count, error);
    if (count == 0) {
        libssh2_channel_send_eof(to->tunnel);
        fd_close(&to->client);
    }
    return true;
}

/* Does what can be done for the forwarded port, if there is one. */
static bool relay(Connection *to, GError **error)
{
    if (to->listener >= 0) {
        to->client = accept4(to->listener, NULL, NULL, SOCK_CLOEXEC);
        if (to->client >= 0)
            fd_close(&to->listener);
    }
    if (to->client >= 0 && !to->tunnel && !open_tunnel(to, error))
        return false;
    if (!to->tunnel)
        return true;
    relay_to_client(to);
    return relay_from_client(to, error);
}

static bool is_readable(int fd)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 0) != 0;
}

bool session_receive(Connection *to, int wake, int timeout_ms, GError **error)
{
    int64_t deadline = g_get_monotonic_time() + (int64_t)timeout_ms * 1000;
    for (;;) {
        if (!step_check_stop(error) || !relay(to, error))
            return false;
        ssize_t count = read_streams(to, error);
        if (count < 0)
            return false;
        int left_ms = (int)((deadline - g_get_monotonic_time()) / 1000);
        if (count > 0 || to->public.ended || left_ms <= 0 || is_readable(wake))
            return true;
        if (!wait_for_data(to, wake, left_ms, error))
            return false;
    }
}

static bool receive(Ssh *ssh, int timeout_ms, GError **error)
{
    return session_receive((Connection *)ssh, -1, timeout_ms, error);
}

static void forward(Ssh *ssh, int listener, int port)
{
    ((Connection *)ssh)->listener = listener;
    ((Connection *)ssh)->port = port;
}

static void close_connection(Ssh *ssh)
{
    Connection *to = (Connection *)ssh;
    if (to->keep_s > 0 && !to->wire.broken && step_check_stop(NULL))
        keeper_start(to);
    session_free(to);
}

static Ssh *open_connection(Step *step, const Endpoint *endpoint, const char *command,
                            GError **error)
{
    static const SshKind kind = {.send = session_send,
                                 .send_end = session_send_end,
                                 .receive = receive,
                                 .forward = forward,
                                 .close = close_connection};
    Connection *to = g_new(Connection, 1);
    *to = (Connection){.public = ssh_begin(&kind, endpoint),
                       .listener = -1,
                       .client = -1,
                       .identity = endpoint->identity,
                       .keep_s = endpoint->keep_s};
    to->wire = (Wire){.name = to->public.name,
                      .socket = -1,
                      .proxy_log = -1,
                      .patience_s = endpoint->patience_s,
                      .blocks = true};
    if (session_connect(to, step, endpoint, error) && session_execute(to, command, error))
        return &to->public;
    session_free(to);
    return NULL;
}

const SshModule ssh_module = {.open = open_connection};
