/* Serving the kernel, on one GLib loop. */
#pragma once

#include "core/op/workspace.h"

/* Mounts at ws->mount_point. `options` are those of mount(8) and libfuse. */
bool session_mount(Workspace *ws, Words options, GError **error);

/* Returns once unmounted, by a user or by a signal. */
bool session_serve(Workspace *ws, bool foreground, GError **error);

int64_t session_began(void);
