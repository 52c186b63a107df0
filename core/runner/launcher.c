#include "core/runner/launcher.h"

#include "core/job/counter.h"
#include "core/job/job.h"
#include "core/job/watchdog.h"
#include "core/plan/daemon.h"
#include "core/plan/link.h"
#include "core/runner/supervisor.h"

#include <poll.h>
#include <signal.h>
#include <sys/wait.h>

#define SOCKET_PREFIX "launcher."
#define IDLE_US 1000000

bool launcher_provide(const Workspace *ws, const char *name, GError **error)
{
    g_autofree char *socket = g_strconcat(SOCKET_PREFIX, name, NULL);
    g_auto(Fd) link = daemon_connect(ws, socket);
    return link >= 0 || errno == EAGAIN || daemon_start(ws, LAUNCHER_NAME, socket, error);
}

int launcher_ask(const Workspace *ws, const char *name, JobId id)
{
    g_autofree char *socket = g_strconcat(SOCKET_PREFIX, name, NULL);
    g_auto(Fd) link = daemon_connect(ws, socket);
    if (link < 0 || !link_send(link, &(LinkMessage){.kind = LINK_SUPERVISE, .job = id}))
        return -1;
    return g_steal_fd(&link);
}

static void answer(Workspace *ws)
{
    g_auto(Fd) link = daemon_accept();
    if (link < 0)
        return;
    g_autoptr(LinkMessage) message = link_receive(link);
    if (!message || message->kind != LINK_SUPERVISE)
        return;
    if (fork() == 0) {
        daemon_detach(&link);
        supervise(ws, message->job, false, link);
        _exit(0);
    }
}

static void answer_until_idle(Workspace *ws)
{
    int64_t deadline = g_get_monotonic_time() + IDLE_US;
    for (;;) {
        int64_t left_us = deadline - g_get_monotonic_time();
        if (left_us <= 0)
            return;
        struct pollfd listener = {.fd = DAEMON_LISTENER_FD, .events = POLLIN};
        if (poll(&listener, 1, (int)(left_us / 1000 + 1)) > 0) {
            answer(ws);
            deadline = g_get_monotonic_time() + IDLE_US;
        }
        while (waitpid(-1, NULL, WNOHANG) > 0)
            ;
    }
}

/* The newest unfinished job of this launcher, which is likely to be the last to end. 0 if there is
 * none from `first` on. */
static JobId find_own_job(Workspace *ws, const char *name, JobId first)
{
    g_autoptr(List) active = store_list_active(ws);
    for (guint i = active->len; i--;) {
        JobId id = job_id_parse(active->pdata[i]);
        g_autoptr(Job) job = id >= first ? job_load(ws, id, NULL) : NULL;
        if (job && streq(job->record.launcher, name))
            return id;
    }
    return 0;
}

bool launcher_serve(Workspace *ws)
{
    g_autofree char *socket = daemon_settle_in(ws);
    (void)signal(SIGCHLD, SIG_DFL); /* the CPU time of supervisors counts only if they are reaped */
    const char *name = socket + strlen(SOCKET_PREFIX);
    JobId own = 0; /* a job that keeps us here for as long as it is unfinished */
    for (;;) {
        answer_until_idle(ws);
        if (store_is_active(ws, own))
            continue;
        JobId unseen = counter_first_unstored_id(ws);
        own = find_own_job(ws, name, 1);
        if (own)
            continue;
        /* The last look is under the lock, so that no submitter counts on us as we leave. */
        G_GNUC_UNUSED g_auto(Fd) lock = store_lock(ws, NULL);
        own = find_own_job(ws, name, unseen);
        if (own)
            continue;
        g_autofree char *path = path_join(ws->state, socket);
        watchdog_stop();
        unlink(path);
        return true;
    }
}
