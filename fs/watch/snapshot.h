/* What a directory of the tree looked like, to tell watchers what has changed since. A snapshot
 * maps each name that can come, go or change to a fingerprint of its content. */
#pragma once

#include "fs/tree/entry.h"

/* For a worker. Leaves out the jobs and the members of mirrored collections, which are too many. */
GVariant *snapshot_take(const TreeEntry *directory);

/* Queues an event for each difference. Gives whether a name came or went. */
bool snapshot_queue_differences(const char *directory, GVariant *before, GVariant *now);

/* Queues an event for each file that can change, when there is nothing to compare with. */
void snapshot_queue_all(const char *directory, GVariant *now);
