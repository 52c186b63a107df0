/* What /proc says of a process or thread. It waits for no filesystem, so the loop may ask. */
#pragma once

#include "core/base/base.h"

pid_t process_of_thread(pid_t thread); /* 0 if that cannot be seen */
bool process_is_running(pid_t pid);    /* or only waits for a CPU */
bool process_is_exiting(pid_t pid);

/* Whether it has a pending signal, other than a harmless one such as SIGCHLD or SIGWINCH. True if
 * that cannot be seen. */
bool process_is_told_to_stop(pid_t pid);

/* Each gives NULL if that cannot be seen. */
char *process_name(pid_t pid);
char *process_directory(pid_t pid);
