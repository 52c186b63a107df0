/* The kernel raises inotify events only for system calls, so a process of ours makes them: it
 * creates, touches and removes files in the mount, which answers it with no-ops. It is a process
 * without the FUSE descriptor, since a thread would hang the mount if that were killed. */
#pragma once

#include "core/base/base.h"

#define POKER_ARGUMENT "--poker"
#define POKER_BATCH_BYTES 32768

/* A batch is one packet on stdin, answered by one byte. Each item is a letter, a path and a NUL. */
enum {
    POKER_NEW_FILE = 'f',
    POKER_NEW_DIRECTORY = 'd',
    POKER_NEW_LINK = 'l',
    POKER_REMOVE = 'r',
    POKER_REMOVE_DIRECTORY = 'R',
    POKER_CHANGE = 'c',
    POKER_GROW = 'g',
};

/* `device` is the mount's, from poker_device(). Nothing else is ever touched. */
bool poker_serve(const char *mount_point, const char *device);

/* Asks the kernel, not the filesystem. NULL on failure. */
char *poker_device(int directory, const char *path);
