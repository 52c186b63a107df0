/* Getting files to a job. A package is a zip that is named for its content, and is sent only if Ray
 * lacks it. */
#pragma once

#include "core/hash/hash.h"
#include "core/ray/client.h"

#define PACKAGE_LIMIT (100 << 20) /* Ray's */
#define PACKAGE_PREFIX "merlinfs_"

/* A stretch of a file, as a file in a package. */
typedef struct {
    char *name;
    char *path;
    Hash hash; /* of the whole file */
    int64_t offset;
    int64_t size;
    Hash key; /* if set, the stretch is encrypted with cipher_apply() */
} Member;

GArray *members_new(void);

/* Adds a whole file. */
bool members_add(GArray *members, const char *name, const char *path, GError **error);

/* Whether the path leads to Ray's token, or path_holds_secrets(). Such files are never sent. */
bool package_is_secret(const Workspace *ws, const char *path);

/* Gives the URI of a package of these members. */
char *package_send(Ray *ray, const Member *members, guint count, GError **error);
