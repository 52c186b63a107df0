/* What hardware is made from: commits, and edits on top of them. A build records these, and is
 * stale once they differ. */
#pragma once

#include "recipes/chipyard/chipyard.h"

/* {name: commit} of Chipyard and of its initialised submodules at any depth, but for software and
 * toolchains. Reads only refs. It belongs to the Chipyard. */
Json *sources_commits(Chipyard *cy, GError **error);

/* {"commits", "edits": {file: hash}}, which belongs to the Chipyard. Scans the work trees. */
Json *sources_scan(Chipyard *cy, GError **error);

/* Also scans `others`, and gives repo_changes() of all in `*changes`. */
Json *sources_scan_with(Chipyard *cy, const List *others, Json **changes, GError **error);

/* When a job last scanned the work trees; 0 if none has. */
int64_t sources_last_scan(Chipyard *cy);

/* How the checkout differs from a record that has the keys of sources_scan(); NULL if it does not.
 * Without `scan`, the only new edits that it sees are those that the last job's scan found. */
const char *sources_difference(Chipyard *cy, const Json *record, bool scan);
