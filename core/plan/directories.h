/* The directories among a step's needs, locked against the user's other workspaces. The runner
 * knows only the jobs of its own.
 *
 * Each is a byte, found from its real path, of one file in the user's cache. So no other user can
 * hold one, and it need not exist. */
#pragma once

#include "core/job/needs.h"

/* Lets go of all that are not among `needs`, which may be NULL. */
void directories_keep_only(const Needs *needs);

/* Locks them, in an order that is the same for all jobs. Gives the name of the first that another
 * job has, or NULL. With `wait`, only a signal makes it stop short. */
const char *directories_lock(const Workspace *ws, const Needs *needs, bool wait);

/* A fork calls this, and so leaves them to its parent. */
void directories_forget(void);
