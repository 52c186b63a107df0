/* What must not go along when a user's directory is sent to a board or to a cluster: the cache, and
 * the state directory of any workspace, which has the environments of jobs. */
#pragma once

#include "core/op/workspace.h"

/* Whether the path is one of those directories itself, by its name or by where it leads. */
bool path_is_private_directory(const Workspace *ws, const char *path);

/* Whether it leads to or into one. A job's artifacts are no secret, nor is a path that leads
 * nowhere. */
bool path_holds_secrets(const Workspace *ws, const char *path);

/* Whether it leads to or into the artifacts of a job. */
bool path_is_artifact(const Workspace *ws, const char *path);
