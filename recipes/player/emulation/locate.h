/* --locate: the first dispatch after which a machine's memory is not as an emulator's. */
#pragma once

#include "recipes/player/host/schedule.h"
#include "recipes/player/report/report.h"

/* Has the memory around each dispatch hashed once that has run. */
void locate_add_hashes(Schedule *schedule);

/* In users' words, from two runs of such a schedule. Sets `*is_fault` if an output differs, and the
 * order of a sum cannot be the cause. */
char *locate_difference(const Schedule *schedule, const Report *machine, const Report *emulator,
                        bool *is_fault);

/* "NAME, line 12 of FILE" */
char *locate_describe(const Task *dispatch);
