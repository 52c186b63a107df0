/* Looking at the memory around a dispatch. A module does not say which bindings a dispatch writes,
 * so that is all of them but the weights. */
#pragma once

#include "recipes/player/host/schedule.h"

/* A Range for each such block of the task's, which covers its bindings there. It begins at a
 * multiple of IREE's alignment. */
GArray *spans_of(const Task *task);

/* Adds a TASK_SEND or a TASK_HASH. */
void spans_report(GPtrArray *tasks, TaskKind kind, Range range, uint32_t number);

/* Has each working block filled before its first use. Otherwise, what no dispatch writes would
 * differ between machines. The filling is not zeros, so that an output of zeros shows as a change.
 */
void spans_clear_before_use(Schedule *schedule);
