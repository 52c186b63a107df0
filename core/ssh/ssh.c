/* The module's functions, on a connection of the job's own or on one that a keeper has. */
#include "core/ssh/private.h"

#include <sys/socket.h>

/* A change to a key or to known_hosts must not be hidden by a connection from before it. */
static Hash identify(const Workspace *ws, const Connection *to, const Endpoint *endpoint)
{
    g_autofree char *proxy = list_join(endpoint->proxy, " ");
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, MERLINFS_VERSION " %d %s %s %s %s %d %s %g %g", geteuid(), ws->state,
                    to->public.name, endpoint->key_alias ? endpoint->key_alias : "",
                    endpoint->agent ? endpoint->agent : "", endpoint->only_identities, proxy,
                    to->wire.patience_s, to->keep_s);
    FOR_EACH (const char, path, endpoint->identities)
        hash_append_stamp(text, path);
    FOR_EACH (const char, path, endpoint->known_hosts)
        hash_append_stamp(text, path);
    return hash_text(text->str);
}

/* Waits until the keeper says something, or there is room to write if that is among `events`. */
static bool hear_keeper(Connection *to, short events, int timeout_ms, GError **error)
{
    static char packet[PACKET_LIMIT + 2];
    if (!step_poll(&(struct pollfd){to->keeper, (short)(events | POLLIN)}, 1, timeout_ms, error))
        return false;
    ssize_t size = recv(to->keeper, packet, PACKET_LIMIT + 1, 0);
    if (size < 0 && (errno == EAGAIN || errno == ECONNRESET)) /* its last words come after that */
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

static bool tell_keeper(Connection *to, char kind, const char *bytes, size_t size, GError **error)
{
    for (size_t at = 0; !to->public.ended;) {
        ssize_t sent = keeper_say(to->keeper, kind, bytes + at, size - at, 0);
        if (sent >= 0 && (at += (size_t)sent) == size)
            break;
        if (sent < 0 && !hear_keeper(to, POLLOUT, -1, error))
            return false;
    }
    return step_check_stop(error);
}

static bool borrow(Connection *to, const char *command)
{
    bool ok = (to->keeper = keeper_dial(to)) >= 0 &&
              tell_keeper(to, SAY_COMMAND, command, strlen(command), NULL);
    while (ok && !to->public.fingerprint)
        ok = hear_keeper(to, 0, -1, NULL);
    if (!ok)
        fd_close(&to->keeper);
    return ok;
}

static Ssh *open_connection(Step *step, const SshAddress *address, const char *command,
                            GError **error)
{
    g_autoptr(Endpoint) endpoint = endpoint_resolve(step, address, error);
    if (!endpoint)
        return NULL;
    Connection *to = session_new(endpoint, address->patience_s);
    to->keep_s = address->keep_s;
    to->identity = identify(step->plan->ws, to, endpoint);
    if (borrow(to, command) ||
        (session_connect(to, step, endpoint, error) && session_execute(to, command, error)))
        return &to->public;
    session_free(to);
    return NULL;
}

static bool send_bytes(Ssh *ssh, const char *bytes, size_t size, GError **error)
{
    Connection *to = (Connection *)ssh;
    return to->session ? session_send(to, bytes, size, error)
                       : tell_keeper(to, SAY_INPUT, bytes, size, error);
}

static bool send_end(Ssh *ssh, GError **error)
{
    Connection *to = (Connection *)ssh;
    return to->session ? session_send_end(to, error)
                       : keeper_say(to->keeper, SAY_END, "", 0, 0) == 0 ||
                             fail_errno(error, "cannot reach %s", ssh->name);
}

static bool receive(Ssh *ssh, int timeout_ms, GError **error)
{
    Connection *to = (Connection *)ssh;
    return to->session ? session_receive(to, -1, timeout_ms, error)
                       : ssh->ended || hear_keeper(to, 0, timeout_ms, error);
}

static void forward(Ssh *ssh, int listener, int port)
{
    ((Connection *)ssh)->listener = listener;
    ((Connection *)ssh)->port = port;
}

static void close_connection(Ssh *ssh)
{
    Connection *to = (Connection *)ssh;
    if (to->session && to->keep_s > 0 && !to->wire.broken && step_check_stop(NULL))
        keeper_start(to);
    session_free(to);
}

const SshModule ssh_module = {open_connection, send_bytes, send_end,
                              receive,         forward,    close_connection};
