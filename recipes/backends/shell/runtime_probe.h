/* IREE's run-time cannot tell its version, but it names the one that it has when it refuses a
 * module. So it is given two empty modules that no release loads. */
#pragma once

#include "recipes/backends/shell/shell.h"

/* The shell is entered, and has a `runtime`. Of the options, `env` and `wrapper` apply. Fails only
 * for a fault of the machine; if the run-time does not answer, the versions are not known. */
bool runtime_probe(Shell *shell, Step *step, const RunOptions *options, Versions *versions,
                   GError **error);

/* Likewise finds out whether the machine has no run-time at all, where it may lack one. */
bool runtime_probe_absence(Shell *shell, Step *step, const RunOptions *options, bool *is_absent,
                           GError **error);
