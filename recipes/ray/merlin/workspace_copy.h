/* The copy of the workspace in which `ray jobs submit` runs its command. */
#pragma once

#include "core/ray/client.h"

/* Sends the workspace as a job's working directory, and gives its URI. That leaves out what git
 * ignores (without git, build/), our state, Ray's state in `state_root`, and the token. */
char *workspace_copy_send(Ray *ray, const Workspace *ws, const char *state_root, GError **error);
