/* Tidying up after a job whose supervisor cannot: ending its programs, putting back the outputs
 * that it was replacing, and freeing its device. */
#pragma once

#include "core/job/job.h"

#define TIDY_NAME "merlinfs-tidy"

/* The successor of a supervisor that died calls this. */
void tidy_after_death(Job *job);

/* A supervisor that owns `job` calls this. If the job's directory or workspace is taken away from
 * now on, the supervisor stops dead, keeping its locks, and a new process tidies up. */
void tidy_on_removal(const Job *job);
void tidy_call_off(void); /* after which the supervisor just exits in that case */

/* The life of that process. */
bool tidy_serve(Workspace *ws);
