/* The files by which users share a device. Private to device.c and lease.c.
 *
 * No file is shared: each is made by one process under a random name, is never changed, and can be
 * written or removed only by its owner, since the directory is sticky. So the kernel vouches for
 * who made it and when, and only its maker can hold the write lock that shows it to be alive.
 * Anyone may have made one, so nothing in its content, which is JSON, is run or trusted. */
#pragma once

#include "core/base/json.h"
#include "core/op/workspace.h"

#define DEVICE_TICKET "ticket"   /* alive: a job waits in line */
#define DEVICE_HOLD "hold"       /* alive: a job has the device */
#define DEVICE_MARKER "marker"   /* a job began to use it, and has not cleaned up */
#define DEVICE_CLEANED "cleaned" /* this user has cleaned up after another user's marker */
#define DEVICE_LEASE "lease"

typedef struct {
    char *path;
    Json *content;
    uid_t user;
    int64_t made;
    bool is_alive;
    Fd lock; /* if this process made it */
} DeviceFile;

void device_file_free(DeviceFile *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DeviceFile, device_file_free)

char *device_directory(const Workspace *ws);

/* Makes that directory if it is missing, and refuses one from which another user could remove our
 * files. */
bool device_directory_prepare(const Workspace *ws, GError **error);

/* Makes a file, which is alive until it is freed. Takes `content`. */
DeviceFile *device_file_add(const Workspace *ws, const char *device, const char *kind,
                            Json *content, GError **error);

DeviceFile *device_file_read(const char *path); /* NULL if it is no such file */

/* A device's files of one kind, oldest first. */
GPtrArray *device_files(const Workspace *ws, const char *device, const char *kind);

bool device_file_remove(const DeviceFile *file);
void device_file_withdraw(DeviceFile **file); /* removes and frees it, unless it is NULL */

/* Text from a file, fit to show. */
char *device_file_text(const DeviceFile *file, const char *key);
char *device_file_user(const DeviceFile *file);

/* lease.c defines these. */
DeviceFile *lease_in_force(const Workspace *ws, const char *device); /* or NULL */
char *lease_describe(const DeviceFile *lease);
bool lease_keeps_us_out(const DeviceFile *lease);
