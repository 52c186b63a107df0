/* A device's file. Private to device.c and lease.c.
 *
 * Its content is JSON: {"holder": {...}, "lease": {...}}. Other users write it too, so nothing in
 * it is run or trusted. Its locks are on the bytes below. */
#pragma once

#include "core/base/json.h"
#include "core/op/workspace.h"

enum { CONTENT_BYTE, DEVICE_BYTE, FIRST_TICKET };

char *device_directory(const Workspace *ws);
char *device_path(const Workspace *ws, const char *name);
int device_file_open(const char *path, bool create, GError **error);

/* Never NULL. Leaves out a lease that has expired. */
Json *device_file_read(int fd);

/* Between these two, nobody else changes the content. device_file_commit() takes `content`, which
 * is NULL to change nothing. */
Json *device_file_begin(int fd, GError **error);
bool device_file_commit(int fd, Json *content, GError **error);

/* Text from the file, fit to show. */
char *device_file_text(const Json *object, const char *key);

char *lease_describe(const Json *lease);
bool lease_keeps_us_out(const Json *lease);
