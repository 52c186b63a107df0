/* The socket or proxy below libssh2, and every wait for it. */
#include "core/base/text.h"
#include "core/ssh/module.h"

#include <netdb.h>
#include <netinet/tcp.h>
#include <sys/mman.h>
#include <sys/socket.h>

bool wire_poll(Wire *wire, struct pollfd *fds, int count, int timeout_ms, GError **error)
{
    int64_t now = g_get_monotonic_time();
    /* The time in which we did not listen does not count as the other side's silence. */
    wire->heard = MIN(now, wire->heard + now - wire->polled);
    int left_ms = (int)MIN(wire->patience_s * 1000 - (double)(now - wire->heard) / 1000, G_MAXINT);
    if (left_ms <= 0)
        return fail(error, ETIMEDOUT,
                    "%s has not answered for %g s; it is off or frozen, or the link is down",
                    wire->name, wire->patience_s);
    timeout_ms = timeout_ms < 0 ? left_ms : MIN(timeout_ms, left_ms);
    bool ok = true;
    if (wire->is_kept)
        poll(fds, (nfds_t)count, timeout_ms);
    else
        ok = step_poll(fds, count, timeout_ms, error);
    wire->polled = g_get_monotonic_time();
    return ok;
}

static bool wait_for(Wire *wire, int fd, short event, GError **error)
{
    struct pollfd ready = {.fd = fd, .events = event};
    while (!ready.revents)
        if (!wire_poll(wire, &ready, 1, -1, error))
            return false;
    return true;
}

/* Gives 0 if it has connected, else an errno. */
static int try_address(Wire *wire, const struct addrinfo *address)
{
    fd_close(&wire->socket);
    wire->socket = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (wire->socket < 0)
        return errno;
    if (connect(wire->socket, address->ai_addr, address->ai_addrlen) != 0 && errno != EINPROGRESS)
        return errno;
    int code = ETIMEDOUT;
    wire->heard = g_get_monotonic_time();
    if (wait_for(wire, wire->socket, POLLOUT, NULL))
        getsockopt(wire->socket, SOL_SOCKET, SO_ERROR, &code, &(socklen_t){sizeof code});
    setsockopt(wire->socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return code;
}

static bool dial(Wire *wire, const Endpoint *endpoint, GError **error)
{
    struct addrinfo *addresses = NULL;
    int code = getaddrinfo(endpoint->host, endpoint->port,
                           &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &addresses);
    if (code)
        return fail(error, EHOSTUNREACH, "cannot find the host %s: %s; check its name",
                    endpoint->host, gai_strerror(code));
    code = EHOSTUNREACH;
    for (const struct addrinfo *at = addresses; at && code; at = at->ai_next)
        code = try_address(wire, at);
    freeaddrinfo(addresses);
    if (!step_check_stop(error))
        return false;
    if (code)
        return fail(error, code,
                    "cannot connect to %s: %s; check that it is on and runs an SSH server",
                    wire->name, g_strerror(code));
    return true;
}

/* The proxy leaves when its input is closed. */
static bool start_proxy(Wire *wire, Step *step, Words argv, GError **error)
{
    int pair[2];
    wire->proxy_log = memfd_create("proxy", MFD_CLOEXEC);
    if (wire->proxy_log < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) != 0)
        return fail_errno(error, "cannot start the proxy to %s", wire->name);
    g_auto(Fd) theirs = pair[1];
    wire->socket = pair[0];
    return step_start(step, argv, (int[]){theirs, theirs, wire->proxy_log}, error) > 0;
}

bool wire_open(Wire *wire, Step *step, const Endpoint *endpoint, GError **error)
{
    bool ok = endpoint->proxy->len ? start_proxy(wire, step, list_words(endpoint->proxy), error)
                                   : dial(wire, endpoint, error);
    wire->heard = g_get_monotonic_time();
    return ok;
}

void wire_close(Wire *wire)
{
    fd_close(&wire->socket);
    fd_close(&wire->proxy_log);
    g_clear_error(&wire->broken);
}

/* libssh2 also talks to the agent through our two callbacks, and losing that breaks no wire. */
static ssize_t lose(Wire *wire, int fd, const char *cause)
{
    if (fd == wire->socket && !wire->broken)
        fail(&wire->broken, ECONNRESET, "the connection to %s was lost: %s", wire->name, cause);
    return -EIO;
}

static ssize_t send_all(int fd, const void *bytes, size_t size, int flags, void **data)
{
    Wire *wire = *data;
    for (size_t sent = 0; sent < size;) {
        if (wire->broken)
            return -EIO;
        ssize_t count =
            send(fd, (const char *)bytes + sent, size - sent, MSG_NOSIGNAL | MSG_DONTWAIT);
        if (count >= 0)
            sent += (size_t)count;
        else if (errno != EAGAIN)
            return lose(wire, fd, g_strerror(errno));
        else if (wait_for(wire, fd, POLLOUT, &wire->broken))
            wire->heard = g_get_monotonic_time();
    }
    return (ssize_t)size;
}

static ssize_t receive_some(int fd, void *bytes, size_t size, int flags, void **data)
{
    Wire *wire = *data;
    if (wire->broken)
        return -EIO;
    if (wire->blocks && !wait_for(wire, fd, POLLIN, &wire->broken))
        return -EIO;
    ssize_t count = recv(fd, bytes, size, MSG_DONTWAIT);
    if (count < 0 && errno == EAGAIN)
        return -EAGAIN;
    if (count <= 0)
        return lose(wire, fd, count ? g_strerror(errno) : "the other side closed it");
    wire->heard = g_get_monotonic_time();
    /* Servers hold a small packet back until the one before it is acknowledged. */
    setsockopt(fd, IPPROTO_TCP, TCP_QUICKACK, &(int){1}, sizeof(int));
    return count;
}

LIBSSH2_SESSION *wire_new_session(Wire *wire)
{
    LIBSSH2_SESSION *session = libssh2_session_init_ex(NULL, NULL, NULL, wire);
    if (!session)
        g_error("libssh2 cannot start");
    /* This call is deprecated in libssh2 1.11, but its successor is not in 1.10. */
    G_GNUC_BEGIN_IGNORE_DEPRECATIONS
    libssh2_session_callback_set(session, LIBSSH2_CALLBACK_SEND, (void *)send_all);
    libssh2_session_callback_set(session, LIBSSH2_CALLBACK_RECV, (void *)receive_some);
    G_GNUC_END_IGNORE_DEPRECATIONS
    libssh2_session_set_blocking(session, 0);
    return session;
}

/* libssh2 1.10 drops the names that it lacks with an overlapping memcpy(), so it is given none. */
void wire_prefer(LIBSSH2_SESSION *session, int method, const char *names)
{
    const char **supported = NULL;
    int count = libssh2_session_supported_algs(session, method, &supported);
    g_auto(GStrv) wanted = g_strsplit(names, ",", -1);
    g_autoptr(List) offered = list_new();
    FOR_EACH_WORD (name, wanted)
        for (int i = 0; i < count; i++)
            if (streq(supported[i], name) && !list_has(offered, name))
                list_add(offered, name);
    g_autofree char *joined = list_join(offered, ",");
    libssh2_session_method_pref(session, method, joined);
    libssh2_free(session, (void *)supported);
}

bool wire_fail(Wire *wire, LIBSSH2_SESSION *session, const char *doing, GError **error)
{
    char *cause = NULL;
    libssh2_session_last_error(session, &cause, NULL, 0);
    if (!wire->broken)
        fail(&wire->broken, ECONNRESET, "%s failed with %s: %s", doing, wire->name, cause);
    char said[1024] = {0};
    if (wire->proxy_log < 0 || pread(wire->proxy_log, said, sizeof said - 1, 0) <= 0)
        return fail(error, wire->broken->code, "%s", wire->broken->message);
    g_autofree char *line = text_one_line(g_strstrip(g_strdelimit(said, "\r\n", ' ')), sizeof said);
    return fail(error, wire->broken->code, "%s; its jump host or proxy said: %s",
                wire->broken->message, line);
}
