/* A run's artifacts: the files in its target directory, which Merlin lists in artifacts.json. */
#pragma once

#include "recipes/ray/merlin/run_record.h"

/* Lists the files anew, and stores the list if it has changed. */
bool ray_artifacts_update(const RayRun *run, GError **error);

/* The answers of `ray artifacts list` and `ray artifacts fetch`. */
bool ray_artifacts_list(const Args *args, GString *out, GError **error);
bool ray_artifacts_find(const Args *args, GString *out, GError **error);
