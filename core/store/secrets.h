/* What must not go along when a user's directory is sent to a board or to a cluster. */
#pragma once

#include "core/op/workspace.h"

/* Whether the path leads to or into the cache, or a state directory of any workspace, which has the
 * environments of jobs. A job's artifacts are no secret, nor is a path that leads nowhere. */
bool path_holds_secrets(const Workspace *ws, const char *path);
