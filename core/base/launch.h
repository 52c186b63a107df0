/* Starting a program, in a process group of its own and with every signal's default action.
 *
 * Linux counts the memory that a process had before its exec() into its maximum resident size.
 * After posix_spawn() that is the most that its parent ever had. So this forks, which leaves only
 * the parent's present heap. */
#pragma once

#include "core/base/base.h"

#include <sys/resource.h>

typedef struct {
    const char *path;
    Words argv;
    Words env;
    const char *cwd;
    const int *streams; /* the three standard ones; -1 for /dev/null */
} Launch;

/* Gives its id, or -1 with errno set. */
pid_t launch_program(const Launch *launch);

/* The maximum resident size, in bytes, of such a program that has just ended; or 0 if our own heap
 * is large and may be what Linux reports. */
int64_t launch_peak_memory(const struct rusage *usage);
