/* What has been edited in work trees. This runs git, on several trees at once, and waits for it:
 * only for a job's supervisor. */
#pragma once

#include "core/base/json.h"
#include "core/op/workspace.h"

/* {directory: [path]} for those of `directories` that differ from their HEAD. What is in their
 * submodules, and where those stand, is left out. Those that have an array in `untracked`, which
 * may be NULL, get their untracked files added to it. */
Json *repo_changes(const Workspace *ws, Words directories, Json *untracked, GError **error);
