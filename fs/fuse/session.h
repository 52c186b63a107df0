/* Serves the kernel, on one thread and one GLib loop.
 *
 * The loop owns all state and never blocks. It waits for the FUSE device, the workers' sockets, its
 * inotify instances, timers and signals. A request goes through it like this:
 *
 *  1. libfuse reads the request and calls its handler (requests.h), which finds the path from the
 *     node (node.h) or the open handle (handle.h).
 *  2. If the tree's patterns or the handle have the reply, it is given at once. So is the reply to
 *     any request of the notifier, which changes nothing (fs/watch/monitor.h).
 *  3. Otherwise the handler starts a call in a worker and returns (pending.h). Its second half
 *     replies when the output comes. If the user gives up first, the worker is killed.
 *  4. A read of `wait` and a contested flock() need no worker while they block. They are kept in a
 *     list until their job ends or their lock is free (waits.h, locks.h).
 *
 * An unmount or a signal ends the loop. Writes that are under way then get half a second more. */
#pragma once

#include "core/op/workspace.h"

/* Mounts at ws->mount_point. `options` are those of mount(8) and libfuse. */
bool session_mount(Workspace *ws, Words options, GError **error);

/* Returns once unmounted, by a user or by a signal. */
bool session_serve(Workspace *ws, bool foreground, GError **error);
