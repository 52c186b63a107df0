/* A parent sends the tasks of its children to Ray, in shared batches. Each child is kept out of the
 * queue until its task's first event, so that a large sweep has few processes on this machine. */
#pragma once

#include "core/plan/plan.h"

/* For a plan that has all its children. */
void children_send_together(Plan *plan);
