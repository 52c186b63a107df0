/* Following a batch that is under way, to its end or until it is stopped. */
#pragma once

#include "recipes/ray/sender/batch.h"

/* Looks at the batch once, and passes its new events on. False once it is over; a task that has not
 * ended by then should be sent again. */
bool ray_batch_follow(RayBatch *batch);

/* For a job that is cancelled. */
void ray_batches_stop(GPtrArray *batches);
