/* The backends of Chipyard recipes. The files to run and --sim choose among their simulators. */
#pragma once

#include "recipes/run/backend.h"

extern const BackendKind chipyard_kind;

/* Of `run`, besides `simulator_options` and `chipyard_root_option`. */
extern const Option chipyard_run_options[];
