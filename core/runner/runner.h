#pragma once

#include "core/op/workspace.h"

/* Serves the socket on RUNNER_SOCKET_FD until the workspace has been idle and flushed. */
/* Serves as the runner, a launcher or a burial, by the name that the process was given. */
bool runner_serve(Workspace *ws, GError **error);
