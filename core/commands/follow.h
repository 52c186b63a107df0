/* Following a job at the command line, until it ends. */
#pragma once

#include "core/job/job.h"

enum {
    FOLLOW_LOG = 1 << 0,     /* copy its log to stdout, and show progress on a terminal */
    FOLLOW_CANCELS = 1 << 1, /* Ctrl-C cancels it, and so does a failure to follow it */
};

/* Waits for a job at the command line. Fails with the job's exit status unless it is done.
 * `timeout_s` is 0 for none. */
bool job_follow(Job *job, int flags, double timeout_s, GError **error);

bool job_print_log(const Job *job, GError **error);
