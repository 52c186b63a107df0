/* The backends of Chipyard recipes: which simulator and which way in a run takes. */
#pragma once

#include "recipes/run/backend.h"

extern const BackendKind chipyard_kind;

extern const Option route_options[];      /* of `run` */
extern const Option simulation_options[]; /* of `run-workload` too */
extern const Option root_option[];

bool plan_chipyard_run(Plan *plan, const Args *args, GError **error);
