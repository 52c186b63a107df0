#pragma once

#include "core/job/store.h"

/* The whole life of a job's own process, forked from a launcher or the runner. It does whatever the
 * job's state calls for: runs it, buries it, or waits behind the supervisor that it already has.
 * `give_up` fails a job that has killed its supervisors before it could start.
 * `link` leads to the runner. */
void supervise(Workspace *ws, JobId id, bool give_up, int link);
