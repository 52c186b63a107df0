/* The steps of one job whose work is done on Ray. The job sends its task itself, or follows the one
 * that its parent has sent for it. */
#pragma once

#include "recipes/ray/sender/task.h"

/* The products of the plan's steps come from Ray, unless the cache has them. */
void remote_job_make_products(Plan *plan, const Work *work);

/* Adds a step that has the whole command done on Ray, and takes over its artifacts and results. The
 * steps of a compilation may follow, and then only fill the output directory and the cache. */
void remote_job_add_step(Plan *plan, const Work *work);

/* What one of those was given for this plan; NULL if the plan does its work here. */
const Work *remote_job_work(const Plan *plan);
