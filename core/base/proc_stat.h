/* What /proc/PID/stat says about a process or a thread. */
#pragma once

#include "core/base/base.h"

typedef struct {
    char name[16];
    char state; /* as in proc(5): R is running, Z and X are dead */
    pid_t parent;
    pid_t session;
    bool is_exiting;
    int64_t started; /* in clock ticks since the boot */
} ProcStat;

/* False if it has gone, or with errno EMFILE or ENFILE for lack of a descriptor. */
bool proc_stat_read(pid_t pid, ProcStat *process);
