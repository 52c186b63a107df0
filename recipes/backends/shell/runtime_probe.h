/* IREE's run-time cannot tell its version, but it names the one that it has when it refuses a
 * module. So it is given two empty modules that no release loads. */
#pragma once

#include "recipes/backends/shell/shell.h"

typedef struct {
    Versions versions;
    bool is_absent; /* the machine has no such program on its PATH */
} RuntimeAnswer;

/* The shell is entered, and has a `runtime`. Of the options, `env` and `wrapper` apply. Fails only
 * for a fault of the machine; if the run-time does not answer, the versions are not known. */
bool runtime_probe(Shell *shell, Step *step, const RunOptions *options, RuntimeAnswer *answer,
                   GError **error);
