/* --only-dispatch: some of a call's dispatches alone, on copies of what they read in a whole call.
 * An emulator first runs the call as far as the last of them, and sends the memory around each. */
#pragma once

#include "recipes/player/host/schedule.h"
#include "recipes/player/report/report.h"

typedef struct {
    guint dispatches;
    guint with_real_inputs; /* the others get zeros */
    guint checked;          /* the emulator ran them, and they changed something */
    GArray *hashes;         /* of Expected, by their number */
} Excerpt;

typedef struct {
    const Task *dispatch;
    uint64_t hash; /* of the bytes that it changes */
} Expected;

/* Changes the schedule into the one for the emulator. Fails if no dispatch matches. */
bool excerpt_ask(Schedule *schedule, const char *glob, GError **error);

/* Changes a second schedule of the same call into the excerpt. `answer` is the emulator's report;
 * an empty one will do. */
Excerpt *excerpt_make(Schedule *schedule, const char *glob, const Report *answer);
void excerpt_free(Excerpt *excerpt);

/* The first dispatch whose output is not the emulator's, with those that have unordered sums last;
 * or NULL. */
const Task *excerpt_find_wrong(const Excerpt *excerpt, const Report *report);
