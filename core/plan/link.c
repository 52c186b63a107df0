#include "core/plan/link.h"

#include "core/job/watchdog.h"
#include "core/plan/daemon.h"

#include <poll.h>
#include <sys/socket.h>

#define SOCKET_NAME "runner.socket"
#define MESSAGE_LIMIT 32768
#define DELIVERY_TRIES 5
#define REMOVAL_PATIENCE_US 5000000

static int64_t missing_since; /* 0 while the socket is there */

/* A missing socket may be the first sign of an `rm -r`, which a new one would make fail. So a
 * process that was here before gives its watchdog time to end it. */
static bool may_replace_missing(void)
{
    int64_t now = g_get_monotonic_time();
    if (!missing_since)
        missing_since = now;
    return !watchdog_is_on() || now - missing_since >= REMOVAL_PATIENCE_US;
}

int link_connect(const Workspace *ws, GError **error)
{
    int link = daemon_connect(ws, SOCKET_NAME);
    if (link >= 0) {
        missing_since = 0;
        return link;
    }
    if (errno == ECONNREFUSED || (errno == ENOENT && may_replace_missing())) {
        missing_since = 0;
        if (!daemon_start(ws, RUNNER_NAME, SOCKET_NAME, error))
            return -1;
        link = daemon_connect(ws, SOCKET_NAME);
    }
    if (link >= 0)
        return link;
    if (errno == ENOENT || errno == ECONNREFUSED)
        errno = EAGAIN;
    fail_errno(error, "cannot reach the runner of %s", ws->root);
    return -1;
}

static bool forgive_delay(GError **cause, GError **error)
{
    return g_error_matches(*cause, FAILURE, EAGAIN) || fail_with(error, cause);
}

bool link_provide(const Workspace *ws, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_auto(Fd) link = link_connect(ws, &cause);
    return link >= 0 || forgive_delay(&cause, error);
}

bool link_send(int link, const LinkMessage *message)
{
    char text[MESSAGE_LIMIT];
    g_autoptr(Json) object = link_message_to_json(message);
    size_t size = json_dumpb(object, text, sizeof text, JSON_COMPACT);
    return size <= sizeof text && send(link, text, size, MSG_NOSIGNAL | MSG_DONTWAIT) > 0;
}

LinkMessage *link_receive(int link)
{
    char text[MESSAGE_LIMIT];
    ssize_t size = TEMP_FAILURE_RETRY(recv(link, text, sizeof text, 0));
    if (size <= 0)
        return NULL;
    g_autoptr(Json) object = json_loadb(text, (size_t)size, 0, NULL);
    return object ? link_message_from_json(object) : NULL;
}

bool link_deliver(const Workspace *ws, Fd *link, const LinkMessage *message, GError **error)
{
    for (int tries = 0; tries < DELIVERY_TRIES; tries++) {
        if (*link < 0)
            *link = link_connect(ws, error);
        if (*link < 0)
            return false;
        if (link_send(*link, message))
            return true;
        if (errno == EAGAIN)
            return fail_errno(error, "the runner of %s is far behind", ws->root);
        fd_close(link);
    }
    return fail(error, EIO, "the runner of %s does not answer; see %s/runner.log", ws->root,
                ws->state);
}

static bool send_look(const Workspace *ws, JobId id)
{
    g_auto(Fd) link = -1;
    return link_deliver(ws, &link, &(LinkMessage){.kind = LINK_LOOK, .job = id}, NULL);
}

/* If the second try fails too, the runner has others' messages to wake for, and will then read the
 * file. */
void link_look(const Workspace *ws, JobId id)
{
    if (send_look(ws, id))
        return;
    g_autofree char *path = path_join(ws->state, UNSENT_FILE);
    g_auto(Fd) unsent = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    fd_write(unsent, &id, sizeof id);
    fd_close(&unsent);
    send_look(ws, id);
}

void link_revive(const Workspace *ws)
{
    if (store_has_active(ws))
        send_look(ws, 0);
}

bool link_watch(const Workspace *ws, Fd *link, JobId id, GError **error)
{
    g_autoptr(GError) cause = NULL;
    if (link_deliver(ws, link, &(LinkMessage){.kind = LINK_WATCH, .job = id}, &cause))
        return true;
    fd_close(link);
    return forgive_delay(&cause, error);
}

bool link_wait_briefly(const Workspace *ws, JobId id, int milliseconds)
{
    g_auto(Fd) link = -1;
    int64_t deadline = g_get_monotonic_time() + (int64_t)milliseconds * 1000;
    while (store_is_active(ws, id)) {
        int left_ms = (int)((deadline - g_get_monotonic_time()) / 1000);
        if (left_ms <= 0)
            return false;
        if (link < 0 && !link_watch(ws, &link, id, NULL))
            return false;
        link_await_message(&link, left_ms);
    }
    return true;
}

void link_await_message(Fd *link, int milliseconds)
{
    if (poll(&(struct pollfd){.fd = *link, .events = POLLIN}, 1, milliseconds) <= 0)
        return;
    g_autoptr(LinkMessage) message = link_receive(*link);
    if (!message)
        fd_close(link);
}
