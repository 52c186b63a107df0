/* A launcher forks the supervisors of the jobs that were submitted under the same limits.
 *
 * A process cannot take back a niceness or a hard limit that it has given up, so the runner, which
 * anyone may have started, could not give a job its submitter's. A launcher is started by such a
 * submitter, and stays while one of their jobs is unfinished. */
#pragma once

#include "core/job/store.h"

#define LAUNCHER_NAME "merlinfs-launch"

/* Starts the launcher for this process's limits, which have that name, unless there is one. The
 * caller holds the store's lock, until it has stored its job. */
bool launcher_provide(const Workspace *ws, const char *name, GError **error);

/* Asks for a supervisor, and gives the link to it. -1 if there is no such launcher. */
int launcher_ask(const Workspace *ws, const char *name, JobId id);

/* The life of a launcher. */
bool launcher_serve(Workspace *ws);
