#pragma once

#include "core/op/workspace.h"

/* Serves the socket on RUNNER_SOCKET_FD until the workspace has been idle and flushed. */
bool runner_serve(Workspace *ws, GError **error);
