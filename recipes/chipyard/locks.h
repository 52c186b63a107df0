/* Keeping jobs out of each other's way in a checkout, since FireSim and Chipyard take no locks.
 *
 * Each lock is taken twice. A plan holds it in the scheduler, which queues the jobs of one
 * workspace. The step then locks a byte of a file in the checkout, which other workspaces see. */
#pragma once

#include "recipes/chipyard/chipyard.h"

/* Whoever has any of these also keeps `checkout` from moving the sources. */
enum {
    LOCK_SHARED = 1 << 0, /* nothing more than that */
    LOCK_WHOLE = 1 << 1,  /* the checkout, all to itself */
    LOCK_VIVADO = 1 << 2,
    LOCK_ELABORATION = 1 << 3, /* sbt, generated sources and FireMarshal's mount point */
    LOCK_CONFIG = 1 << 4,      /* FireSim's configuration files */
};

/* The steps that are added to the plan from now on queue for these locks, or no longer do. */
void chipyard_hold(Plan *plan, const Chipyard *cy, int locks);
void chipyard_unhold(Plan *plan, const Chipyard *cy, int locks);

/* Waits until the step has these locks against other workspaces too, and gives up all others. */
bool chipyard_lock(Step *step, Chipyard *cy, int locks, GError **error);
