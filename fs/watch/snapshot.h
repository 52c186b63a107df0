/* What a directory of the tree looked like, to tell watchers what has changed since. */
#pragma once

#include "fs/tree/spot.h"

typedef GHashTable Snapshot;

/* Leaves out the jobs and mirrored collections, which are too many and have news of their own. */
Snapshot *snapshot_take(const Spot *directory);

/* Queues a poke for each difference. Gives whether a name came or went. */
bool snapshot_compare(const Spot *directory, Snapshot *before, Snapshot *now);
