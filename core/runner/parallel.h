/* Executing STEP_PARALLEL steps side by side, each in a worker: a fork of the supervisor. The
 * supervisor keeps what the steps hold together, and each worker claims the rest by itself. */
#pragma once

#include "core/plan/plan.h"

/* Executes the steps from `*next` up to `end`, and advances `*next` past each that it starts. A
 * step that fails spares the others: the first such failure goes to `*failure`, unless that is set.
 * This fails only if the job is stopped, or cannot go on. */
bool execute_in_parallel(Plan *plan, guint *next, guint end, GError **failure, GError **error);
