/* Talking to the runner, and starting it if there is none. Messages are JSON objects on a packet
 * socket. None carries anything that is not also on the disk, or that its sender cannot repeat.
 * Nothing here waits for the runner, which may be stopped, unless it says so.
 *
 *   look ID             the job is new or has ended; with 0, the settings have changed
 *   watch ID            answered by `changed` now and then, and by `ended`
 *   watch_children ID   answered by `ended` 0, then by `ended` for each; with 0, for every job
 *   changed ID          its log or status has
 *   job ID, holds, wants, bound_for, worker, started     answered by `waiting` and `granted` */
#pragma once

#include "core/base/json.h"
#include "core/job/store.h"

#define RUNNER_ARGUMENT "--runner"
#define RUNNER_NAME "merlinfs-runner"
#define SUPERVISOR_NAME "merlinfs-job"

/* The ids, in binary, of the looks that could not be sent. The runner reads it whenever it wakes.
 */
#define UNSENT_FILE "runner.unsent"

/* Fails with EAGAIN if the runner cannot be reached for now. */
int link_connect(const Workspace *ws, GError **error);

/* Starts the runner unless there is one. */
bool link_provide(const Workspace *ws, GError **error);

/* False if the other end has gone or is far behind. */
bool link_send(int link, const Json *message);

/* Waits for a message. NULL if the other end has gone. */
Json *link_receive(int link);

/* Sends on `*link`, which it connects first if it is -1 or dead. EAGAIN is as above. */
bool link_deliver(const Workspace *ws, Fd *link, const Json *message, GError **error);

void link_look(const Workspace *ws, JobId id);

/* Starts the runner if there are unfinished jobs. */
void link_revive(const Workspace *ws);

/* Asks for news of a job on `*link`. That is left -1 if the caller should ask again later. */
bool link_watch(const Workspace *ws, Fd *link, JobId id, GError **error);

/* Waits that long at most, and drops the message. Closes `*link` if the runner has gone. */
void link_await_news(Fd *link, int milliseconds);

/* Whether the job ended within that time. */
bool link_wait_briefly(const Workspace *ws, JobId id, int milliseconds);
