/* --tracy: iree-tracy-capture runs on this machine, and connects to the traced process. */
#pragma once

#include "recipes/backends/shell/shell.h"

typedef struct Tracy Tracy;

/* Finds the capturing tool. The plan owns it. */
Tracy *tracy_new(Plan *plan, const Run *run, GError **error);

/* Starts the capture for the shell's next call, and adds the variables that the call needs. */
bool tracy_start(Step *step, Tracy *tracy, Shell *shell, List *env, GError **error);

/* Fails once the capture has failed, since the traced process would then wait for ever. */
bool tracy_check(Step *step, Tracy *tracy, GError **error);

/* Waits for the trace, and makes it an artifact. */
bool tracy_finish(Step *step, Tracy *tracy, const Shell *shell, GError **error);
