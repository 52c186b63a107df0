/* Sending tasks to Ray in batches, and following those to their ends.
 *
 * The tasks that need the same kind of node wait in one lane, which has as many batches under way
 * as the cluster can work on at once. Each round fills the lanes up with batches, sleeps, and looks
 * at every batch. What a batch that is over has left undone goes back into its lane. */
#pragma once

#include "recipes/ray/sender/batch.h"

/* Every task gets one end, also when Ray fails it, unless its job ends first. This fails only if
 * the step is stopped; if that is a cancel, it stops the batches first. */
bool dispatch_tasks(Step *step, GPtrArray *tasks, const TaskListener *listener, GError **error);
