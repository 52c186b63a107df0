/* Giving out ids, and keeping the queue within its limit. The counts are kept in the file of
 * the store's lock; a parameter `lock` is that file, locked. */
#pragma once

#include "core/job/store.h"

#define QUEUE_LIMIT 20000 /* unfinished jobs, with the children that they have yet to submit */

typedef struct {
    guint descendants;
    bool is_exempt; /* a child, which was counted with its parent, or a job that makes room */
} Demand;

/* Whether a job and its descendants would fit now. Takes no lock. */
bool counter_has_room(const Workspace *ws, guint descendants, GError **error);

/* Gives 0 if there is no room. Room for the descendants is kept until counter_release(). */
JobId counter_take_id(const Workspace *ws, int lock, Demand demand, GError **error);
void counter_release(const Workspace *ws, JobId id);

/* Makes sure that no id up to `highest` is given out again. */
bool counter_skip_past(const Workspace *ws, JobId highest, GError **error);

JobId counter_next_id(const Workspace *ws);

/* Every job below this one has been stored, or never will be. */
JobId counter_first_unstored_id(const Workspace *ws);

/* Jobs from this one on were stored by this release and since the last recovery. */
JobId counter_first_recent_id(const Workspace *ws);
