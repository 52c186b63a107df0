/* Talking to the runner, and starting it if there is none. A link is a packet socket to it. Nothing
 * here waits for the runner, which may be stopped, unless it says so. */
#pragma once

#include "core/plan/link_message.h"

#define RUNNER_ARGUMENT "--runner"
#define RUNNER_NAME "merlinfs-runner"
#define SUPERVISOR_NAME "merlinfs-job"

/* Has the ids, in binary, that link_look() could not send. The runner reads it when it wakes. */
#define UNSENT_FILE "runner.unsent"

/* Fails with EAGAIN if the runner cannot be reached for now. */
int link_connect(const Workspace *ws, GError **error);

/* Starts the runner unless there is one. */
bool link_provide(const Workspace *ws, GError **error);

/* False if the other end has gone or is far behind. */
bool link_send(int link, const LinkMessage *message);

/* Waits for a message. NULL if the other end has gone. */
LinkMessage *link_receive(int link);

/* Sends on `*link`, which it connects first if it is -1 or dead. EAGAIN is as above. */
bool link_deliver(const Workspace *ws, Fd *link, const LinkMessage *message, GError **error);

/* Has the runner look at a job that is new, released or has ended; with 0, at the settings. */
void link_look(const Workspace *ws, JobId id);

/* Starts the runner if there are unfinished jobs. */
void link_revive(const Workspace *ws);

/* Asks to hear of a job's changes on `*link`. That is left -1 if the caller should ask again later.
 */
bool link_watch(const Workspace *ws, Fd *link, JobId id, GError **error);

/* Waits that long at most for a message, and drops it. Closes `*link` if the runner has gone. */
void link_await_message(Fd *link, int milliseconds);

/* Whether the job ended within that time. */
bool link_wait_briefly(const Workspace *ws, JobId id, int milliseconds);
