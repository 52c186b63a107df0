/* The processes that serve a workspace's jobs in the background. */
#pragma once

#include "core/op/workspace.h"

/* Serves as the runner, as a launcher or as the process that tidies up, by the name that this
 * process was given. The runner leaves once no job is unfinished and the store is flushed. */
bool runner_serve(Workspace *ws, GError **error);
