/* The kernel raises inotify events only for system calls, so a process of ours makes them: it
 * creates, touches and removes files in the mount, which answers it with no-ops. It is a process
 * without the FUSE descriptor, since a thread would hang the mount if that were killed. */
#pragma once

#include "core/base/base.h"

#define NOTIFIER_ARGUMENT "--poker"
#define NOTIFIER_BATCH_BYTES 32768

/* A batch is one packet on stdin, answered by one byte. Each item is a letter, a path and a NUL. */
enum {
    NOTIFY_NEW_FILE = 'f',
    NOTIFY_NEW_DIRECTORY = 'd',
    NOTIFY_NEW_LINK = 'l',
    NOTIFY_REMOVE = 'r',
    NOTIFY_REMOVE_DIRECTORY = 'R',
    NOTIFY_CHANGE = 'c',
    NOTIFY_GROW = 'g',
};

/* `device` is the mount's, from notifier_device(). Nothing else is ever touched. */
bool notifier_serve(const char *mount_point, const char *device);

/* Asks the kernel, not the filesystem. NULL on failure. */
char *notifier_device(int directory, const char *path);
