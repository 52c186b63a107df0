/* All the kinds of backend, and finding a backend by its name. */
#pragma once

#include "recipes/run/backend.h"

List *backends_list(const Workspace *ws);
bool backend_exists(const Workspace *ws, const char *name);

Backend *backend_open(const Workspace *ws, const char *name, GError **error);

/* Likewise, and the plan owns it. */
Backend *backend_for_plan(Plan *plan, const char *name, GError **error);

/* Refuses the options of `run` that only another kind takes. */
bool backend_check_options(const Backend *backend, const Args *args, GError **error);
