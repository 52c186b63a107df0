/* Getting private files of any size to a job: they are cut into encrypted pieces, which travel as
 * packages. The job asks for a file by its hash. */
#pragma once

#include "core/ray/package.h"

/* The key belongs in this field of the job's `metadata`. The dashboard shows that, but hands out no
 * package; a node's other accounts can read its packages and Ray's logs, but no metadata. */
#define PIECES_KEY_FIELD "merlinfs_inputs"

/* Sends `files`, which are Members. Gives the URIs for a job's `py_modules`, since that is the one
 * field which takes several packages. */
List *pieces_send(Ray *ray, const char *key, const GArray *files, GError **error);

/* The pieces, as such a job has them. */
typedef struct Pieces Pieces;

/* Also takes the key and the packages out of this process's environment. */
Pieces *pieces_open(GError **error);
void pieces_free(Pieces *pieces);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pieces, pieces_free)

/* Puts the file with that hash together, at a new path, and checks it. */
bool pieces_assemble(const Pieces *pieces, const char *hash, const char *path, mode_t mode,
                     GError **error);
