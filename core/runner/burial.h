/* Tidying up after a job whose supervisor cannot. */
#pragma once

#include "core/job/job.h"

#define BURIAL_NAME "merlinfs-burial"

/* For the successor of a supervisor that died: ends the job's programs, puts its outputs back and
 * frees its device. */
void burial_perform(Job *job);

/* For a supervisor that owns `job`. If the job's directory or workspace is taken away from now on,
 * the supervisor stops dead, keeping its locks, and a new process buries the job. */
void burial_arrange(const Job *job);
void burial_call_off(void); /* it then just exits */

/* The life of that process. */
bool burial_serve(Workspace *ws);
