/* Finds out whether a close is the last one. Forks and dup() share one open of a file, and FUSE
 * reports the close of each of those descriptors alike, so the others are looked for in /proc. */
#pragma once

#include "core/base/base.h"

typedef struct {
    ino_t inode;
    int64_t access_time; /* of that inode, in nanoseconds; 0 for any */
    pid_t opener;        /* 0 if it is in another pid namespace */
    int64_t opened;      /* in clock ticks since the boot, as a process's start time is */
} Opening;

/* For an open that `thread` is making now. */
Opening opening_now(pid_t thread, ino_t inode, int64_t access_time);

/* Whether any process may still have a descriptor of it, now that `closer` has closed one. */
bool opening_is_held(const Opening *opening, pid_t closer);
