#include "core/ssh/kept.h"

#include <sys/socket.h>
#include <sys/un.h>

/* A connection that a job has borrowed from a keeper. */
typedef struct {
    Ssh public;
    Fd keeper;
} Loan;

/* The address is in the abstract namespace, so that nothing is left behind. */
static struct sockaddr_un address_of(const Hash *identity)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    g_snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "merlinfs-ssh-%s", identity->hex);
    return address;
}

static int new_socket(void)
{
    return socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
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

static int connect_to_keeper(const Hash *identity)
{
    struct sockaddr_un address = address_of(identity);
    g_auto(Fd) fd = new_socket();
    if (connect(fd, (struct sockaddr *)&address, sizeof address) != 0)
        return -1;
    return if_ours(g_steal_fd(&fd));
}

int kept_listen(const Hash *identity)
{
    struct sockaddr_un address = address_of(identity);
    g_auto(Fd) fd = new_socket();
    if (bind(fd, (struct sockaddr *)&address, sizeof address) != 0 || listen(fd, 1) != 0)
        return -1;
    return g_steal_fd(&fd);
}

int kept_accept(int listener)
{
    return if_ours(accept(listener, NULL, NULL));
}

ssize_t kept_say(int fd, char kind, const char *bytes, size_t size)
{
    struct iovec parts[] = {{.iov_base = &kind, .iov_len = 1},
                            {.iov_base = (void *)bytes, .iov_len = MIN(size, PACKET_LIMIT)}};
    ssize_t sent = sendmsg(fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, MSG_NOSIGNAL);
    return sent > 0 ? sent - 1 : -1;
}

/* Waits until the keeper says something, or there is room to write if that is among `events`. */
static bool hear_keeper(Loan *to, short events, int timeout_ms, GError **error)
{
    static char packet[PACKET_LIMIT + 2];
    struct pollfd keeper = {.fd = to->keeper, .events = (short)(events | POLLIN)};
    if (!step_poll(&keeper, 1, timeout_ms, error))
        return false;
    ssize_t size = recv(to->keeper, packet, PACKET_LIMIT + 1, 0);
    /* A keeper that left with input unread gives ECONNRESET once, before its last packets. */
    if (size < 0 && (errno == EAGAIN || errno == ECONNRESET))
        return true;
    if (size <= 0)
        return fail(error, ECONNRESET, "the connection to %s was lost", to->public.name);
    packet[size] = '\0';
    if (packet[0] == SAY_OUT || packet[0] == SAY_ERR)
        g_string_append_len(to->public.received[(int)packet[0]], packet + 1, size - 1);
    else if (packet[0] == SAY_READY)
        to->public.fingerprint = g_strdup(packet + 1);
    to->public.ended = packet[0] == SAY_END;
    return packet[0] != SAY_FAILURE || fail(error, ECONNRESET, "%s", packet + 1);
}

/* While there is no room to send, this reads: the keeper may itself be waiting to write. */
static bool tell_keeper(Loan *to, char kind, const char *bytes, size_t size, GError **error)
{
    size_t done = 0;
    while (!to->public.ended) {
        ssize_t sent = kept_say(to->keeper, kind, bytes + done, size - done);
        if (sent < 0) {
            if (!hear_keeper(to, POLLOUT, -1, error))
                return false;
            continue;
        }
        done += (size_t)sent;
        if (done == size)
            break;
    }
    return step_check_stop(error);
}

static bool send_bytes(Ssh *ssh, const char *bytes, size_t size, GError **error)
{
    return tell_keeper((Loan *)ssh, SAY_INPUT, bytes, size, error);
}

static bool send_end(Ssh *ssh, GError **error)
{
    return kept_say(((Loan *)ssh)->keeper, SAY_END, "", 0) == 0 ||
           fail_errno(error, "cannot reach %s", ssh->name);
}

static bool receive(Ssh *ssh, int timeout_ms, GError **error)
{
    return ssh->ended || hear_keeper((Loan *)ssh, 0, timeout_ms, error);
}

static void give_back(Ssh *ssh)
{
    fd_close(&((Loan *)ssh)->keeper);
    ssh_clear(ssh);
    g_free(ssh);
}

Ssh *kept_borrow(const Endpoint *endpoint, const char *command)
{
    static const SshKind kind = {
        .send = send_bytes, .send_end = send_end, .receive = receive, .close = give_back};
    Loan *to = g_new(Loan, 1);
    *to = (Loan){.public = ssh_begin(&kind, endpoint),
                 .keeper = connect_to_keeper(&endpoint->identity)};
    bool ok = to->keeper >= 0 && tell_keeper(to, SAY_COMMAND, command, strlen(command), NULL);
    while (ok && !to->public.fingerprint)
        ok = hear_keeper(to, 0, -1, NULL);
    if (ok)
        return &to->public;
    give_back(&to->public);
    return NULL;
}
