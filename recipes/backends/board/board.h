/* The backends of recipes whose mode is `board`: Linux machines that are reached over SSH. */
#pragma once

#include "recipes/run/backend.h"

#define BOARD_DEFAULT_DIR ".cache/merlinfs"

extern const BackendKind board_kind;

/* As the kind's plan_run, with further options for the ssh configuration. Gives the last step. */
Step *board_plan_run(Plan *plan, const Run *run, Words ssh_options, GError **error);
