/* What a directory of the tree looked like, to tell watchers what has changed since: a fingerprint
 * for each name. */
#pragma once

#include "fs/tree/entry.h"

/* For a worker. Leaves out the jobs and mirrored collections, which are too many and have news of
 * their own. */
GVariant *snapshot_take(const TreeEntry *directory);

/* Queues a event for each difference. Gives whether a name came or went. */
bool snapshot_compare(const char *directory, GVariant *before, GVariant *now);

/* Queues a event for each file that can change, when there is nothing to compare with. */
void snapshot_announce(const char *directory, GVariant *now);
