/* `ray jobs ...` and `ray artifacts ...`: any command as a Ray job, recorded as Merlin's "runs". */
#pragma once

#include "targets/merlin/ray_run.h"

extern const Subject ray_runs_subject;

/* The RayRunFunc. */
bool ray_run_submit(const Args *args, const RayRunRequest *request, GString *out, GError **error);
