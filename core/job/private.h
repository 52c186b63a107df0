/* Keeping other users out of the state directory. They could read models and logs there, and hold
 * up a job by locking its record. */
#pragma once

#include "core/op/workspace.h"

/* Makes the directory of a new store. Refuses one that others can enter and that has other uses. */
bool state_create_private(const Workspace *ws, GError **error);

/* Closes a store that release 0.1.0 left open; in a directory with other uses, only its parts. */
void state_make_private(const Workspace *ws);
