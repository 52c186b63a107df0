#include "core/plan/daemon.h"

#include "core/job/watchdog.h"
#include "core/plan/link.h"

#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>

#define SOCKET_FILE_FD 4 /* the name that the listener was bound to, for the watchdog */
#define SOCKET_VARIABLE "MERLINFS_SOCKET"

/* The address goes through a descriptor, since a socket's path may have only 107 bytes. */
static struct sockaddr_un address_in(int directory, const char *name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    g_snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/%s", directory, name);
    return address;
}

int daemon_connect(const Workspace *ws, const char *name)
{
    g_auto(Fd) state = open(ws->state, O_PATH | O_CLOEXEC);
    if (state < 0)
        return -1;
    struct sockaddr_un address = address_in(state, name);
    g_auto(Fd) link = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (link < 0 || connect(link, (const struct sockaddr *)&address, sizeof address) != 0)
        return -1;
    fcntl(link, F_SETFL, 0);
    return g_steal_fd(&link);
}

/* The socket gets its name only once it listens. Gives the file of that name. */
static int listen_at(const Workspace *ws, int listener, const char *name)
{
    g_auto(Fd) state = open(ws->state, O_PATH | O_CLOEXEC);
    if (state < 0)
        return -1;
    g_autofree char *temporary = g_strdup_printf(".merlinfs-%08x", g_random_int());
    struct sockaddr_un address = address_in(state, temporary);
    if (fchmod(listener, 0600) != 0 ||
        bind(listener, (const struct sockaddr *)&address, sizeof address) != 0)
        return -1;
    g_auto(Fd) file = openat(state, temporary, O_PATH | O_CLOEXEC);
    if (file >= 0 && listen(listener, SOMAXCONN) == 0 &&
        renameat(state, temporary, state, name) == 0)
        return g_steal_fd(&file);
    int cause = errno;
    unlinkat(state, temporary, 0);
    errno = cause;
    return -1;
}

static void start_session(void *unused)
{
    setsid();
}

static bool spawn_self(const Workspace *ws, const char *name, const char *socket_name, Fd listener,
                       Fd socket_file, GError **error)
{
    g_auto(GStrv) env = g_strdupv(ws->own_env);
    env = g_environ_setenv(env, "MERLINFS_STATE", ws->state, TRUE);
    env = g_environ_setenv(env, SOCKET_VARIABLE, socket_name, TRUE);
    Words file_and_argv = WORDS("/proc/self/exe", name, RUNNER_ARGUMENT, ws->root);
    GSpawnFlags flags =
        G_SPAWN_FILE_AND_ARGV_ZERO | G_SPAWN_STDOUT_TO_DEV_NULL | G_SPAWN_STDERR_TO_DEV_NULL;
    const int ours[] = {listener, socket_file};
    const int theirs[] = {DAEMON_LISTENER_FD, SOCKET_FILE_FD};
    return g_spawn_async_with_pipes_and_fds("/", file_and_argv, (Words)env, flags, start_session,
                                            NULL, -1, -1, -1, ours, theirs, G_N_ELEMENTS(ours),
                                            NULL, NULL, NULL, NULL, error);
}

bool daemon_start(const Workspace *ws, const char *name, const char *socket_name, GError **error)
{
    struct stat info;
    if (stat(ws->state, &info) == 0 && info.st_uid != geteuid())
        return fail(error, EACCES, "only the owner of %s can start its jobs", ws->state);
    g_auto(Fd) listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    g_auto(Fd) file = listener < 0 ? -1 : listen_at(ws, listener, socket_name);
    if (file < 0)
        return fail_errno(error, "cannot create %s/%s", ws->state, socket_name);
    g_autoptr(GError) cause = NULL;
    if (!spawn_self(ws, name, socket_name, listener, file, &cause))
        return fail(error, EIO, "cannot start %s: %s; see `ulimit -n` and `ulimit -u`", name,
                    cause->message);
    return true;
}

char *daemon_settle_in(const Workspace *ws)
{
    prctl(PR_SET_NAME, program_invocation_short_name);
    char *socket_name = g_strdup(g_getenv(SOCKET_VARIABLE));
    g_autofree char *socket_path = path_join(ws->state, socket_name);
    watchdog_start(ws, socket_path, SOCKET_FILE_FD, NULL);
    g_autofree char *log_path = path_join(ws->state, "runner.log");
    g_auto(Fd) log = open(log_path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    dup2(log, STDERR_FILENO);
    static const int ignored[] = {SIGPIPE, SIGHUP, SIGXFSZ, SIGCHLD};
    for (size_t i = 0; i < G_N_ELEMENTS(ignored); i++)
        sigaction(ignored[i], &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    return socket_name;
}

/* A daemon that is out of descriptors exits, so that a caller with a higher limit starts another.
 */
int daemon_accept(void)
{
    g_auto(Fd) fd = accept4(DAEMON_LISTENER_FD, NULL, NULL, SOCK_CLOEXEC);
    if (fd < 0) {
        fd_exit_if_exhausted();
        return -1;
    }
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0)
        return -1;
    bool is_trusted = peer.uid == geteuid() || peer.uid == 0;
    return is_trusted ? g_steal_fd(&fd) : -1;
}

void daemon_detach(Fd *link)
{
    watchdog_stop();
    *link = dup3(*link, DAEMON_LISTENER_FD, O_CLOEXEC);
    close_range(DAEMON_LISTENER_FD + 1, ~0U, 0);
}
