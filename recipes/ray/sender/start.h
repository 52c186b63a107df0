/* Getting a batch under way: sending a new one, or picking up those of an interrupted try. */
#pragma once

#include "recipes/ray/sender/batch.h"

RayBatch *ray_batch_send(const RaySession *session, GPtrArray *tasks, const RayNeeds *needs,
                         GError **error);

/* Adds the batches that interrupted tries have left in Ray, and takes their tasks out of `tasks`.
 * Stops those that have none of them. */
bool ray_batches_pick_up(const RaySession *session, GPtrArray *tasks, GPtrArray *batches,
                         GError **error);
