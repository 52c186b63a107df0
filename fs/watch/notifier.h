/* The notifier raises inotify events. The kernel does that only for system calls, so this process
 * creates, touches and removes files in the mount, which knows it by its id and changes nothing. It
 * is a process without the FUSE descriptor, since a thread would hang the mount if that were
 * killed. */
#pragma once

#include "core/base/base.h"

#define NOTIFIER_ARGUMENT "--notifier"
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

/* `device` is the mount's, from notifier_device(). If the mount point has come to show another
 * filesystem, nothing there is touched. */
bool notifier_serve(const char *mount_point, const char *device);

/* MAJOR:MINOR of the filesystem that has that path, found without a request to it; or NULL. */
char *notifier_device(int directory, const char *path);
