/* Getting files to a job. A package is named for its content, and is sent only if Ray lacks it. */
#pragma once

#include "core/ray/client.h"
#include "core/ray/zip.h"

#define PACKAGE_LIMIT (100 << 20) /* Ray's */

/* Whether a real path is the token, or lies in our state or cache, which are never sent along. */
bool package_is_private(const Workspace *ws, const char *path);

GArray *members_new(void);

/* Adds a whole file. */
bool members_add(GArray *members, const char *name, const char *path, GError **error);

/* Gives the URI of a package of these. */
char *package_send(Ray *ray, const Member *members, guint count, GError **error);

/* Sends files of any size, in pieces. Gives the URIs, for a job's `py_modules`: that is the one
 * field which takes several packages. */
Json *package_send_pieces(Ray *ray, const GArray *files, GError **error);

/* In such a job: puts the file with that hash together, at a new path, and checks it. */
bool package_assemble(const char *hash, const char *path, mode_t mode, GError **error);
