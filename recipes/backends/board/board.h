/* The backends of recipes whose mode is `board`: Linux machines that are reached over SSH. */
#pragma once

#include "recipes/backends/board/settings.h"
#include "recipes/run/backend.h"

extern const BackendKind board_kind;

/* As the kind's `open`, for the command `run_args`, and with further options for ssh. */
Machine *board_open(Plan *plan, const Backend *backend, const Args *run_args, Words ssh_options,
                    GError **error);

/* Where its run-time is; see runtime_choose(). */
const char *board_runtime(Plan *plan, const Backend *backend);
