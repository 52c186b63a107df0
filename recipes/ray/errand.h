/* The steps of one job whose work is done on Ray. */
#pragma once

#include "recipes/ray/task.h"

/* In a held child's directory: the events of its task, a line each, after a line with the task's
 * digest. Its parent writes that, and lets it start when there is something in it. */
#define MAILBOX "mailbox"

/* The products of the plan's steps come from Ray, unless the cache has them. */
void errand_supply(Plan *plan, Work *work);

const Work *errand_work(const Plan *plan); /* NULL if the plan has no errand */

/* Adds a step that has the whole command done there, and takes over its artifacts and results. The
 * steps of a compilation may follow, and then only fill the output directory and the cache. */
void errand_add_step(Plan *plan, Work *work);
