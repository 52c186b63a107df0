/* How a supervisor executes its job's plan, which has either steps or children. */
#pragma once

#include "core/plan/self.h"

/* Executes the steps. After a failure or a stop, ends the job's processes and runs the clean-ups,
 * with everything still held; `*stopped` then says whether it was a stop. */
bool execute_steps(Plan *plan, StopReason *stopped, GError **error);

/* Submits the children and waits for them. After a stop, cancels them. */
bool execute_children(Plan *plan, StopReason *stopped, GError **error);
