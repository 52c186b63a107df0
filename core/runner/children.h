/* Child jobs of a step, for work in which each round depends on what the last one found. The step
 * must hold nothing that they need. */
#pragma once

#include "core/plan/plan.h"

/* Submits each Child, sets its id, and waits until all have ended, well or not. Those that are left
 * after `limit_s` are cancelled; 0 is no limit. This takes the place of the job's own timeout. */
bool children_run(Step *step, const GPtrArray *children, double limit_s, GError **error);

/* The clean-up of such a step: cancels the children that are left, and waits for them. */
bool children_cancel(Step *step, GError **error);
