/* The entries of a profile: one for each kernel, one for all fills and one for all copies, with
 * those of the call first and those of start-up apart. */
#pragma once

#include "recipes/player/host/schedule.h"

typedef struct {
    const Task *task; /* the first of them */
    guint number;
    uint64_t calls;
    bool is_start_up;
} Step;

typedef struct {
    GPtrArray *all;       /* of Step, by number */
    guint in_call;        /* so many */
    GHashTable *found[2]; /* for the call and for start-up */
} Steps;

Steps *steps_new(const Schedule *schedule);
void steps_free(Steps *steps);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Steps, steps_free)

/* NULL for a task that only reports. */
const Step *steps_find(const Steps *steps, const Task *task, bool is_start_up);

const char *step_name(const Step *step);
