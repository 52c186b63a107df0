/* A supervisor: the process that one job has to itself. */
#pragma once

#include "core/job/store.h"

/* The whole life of that process, which a launcher or the runner has forked. `link` leads to the
 * runner. `give_up` fails a job whose supervisors have kept dying before it could start. */
void supervise(Workspace *ws, JobId id, bool give_up, int link);
