#include "fs/watch/keep_runner.h"

#include "core/job/store.h"
#include "core/plan/link.h"
#include "fs/watch/endings.h"
#include "fs/worker/pool.h"

#include <poll.h>

#define RECHECK_DELAY_MS 100

static enum {
    IDLE,              /* no job was unfinished at the last check */
    CHECKING,          /* a worker looks for such jobs, or waits for their runner to go */
    CHECKING_OUTDATED, /* and it may have missed a new job */
    RECHECK_SCHEDULED,
} state;

/* Gives "had runner" if there were unfinished jobs, once their runner has gone. */
static bool work_await_runner(Workspace *ws, Message *input, Message *output, GError **error)
{
    if (!store_has_active(ws))
        return true;
    g_auto(Fd) link = link_connect(ws, NULL);
    if (link < 0)
        return true;
    poll(&(struct pollfd){.fd = link}, 1, -1); /* with no events, only a hang-up ends this */
    message_set_int(output, "had runner", true);
    return true;
}

static gboolean recheck(void *unused)
{
    /* Jobs can be lost with their runner, as when the workspace is moved, and nobody then writes
     * that to the journal. */
    endings_report_now(UNKNOWN_JOB);
    state = IDLE;
    keep_runner();
    return G_SOURCE_REMOVE;
}

static void on_checked(void *unused, Message *output, const GError *error)
{
    if (error || message_int(output, "had runner") || state == CHECKING_OUTDATED) {
        state = RECHECK_SCHEDULED;
        g_timeout_add(RECHECK_DELAY_MS, recheck, NULL);
    } else {
        state = IDLE;
    }
}

void keep_runner(void)
{
    if (state == CHECKING)
        state = CHECKING_OUTDATED;
    if (state != IDLE)
        return;
    state = CHECKING;
    g_autoptr(Message) input = message_new();
    pool_call(&(CallSpec){.function = work_await_runner, .returned = on_checked}, input);
}
