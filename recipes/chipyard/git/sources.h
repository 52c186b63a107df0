/* What hardware is made from: commits, and edits on top of them. */
#pragma once

#include "recipes/chipyard/chipyard.h"

/* {name: commit} of Chipyard and of its initialised submodules, but for software and toolchains.
 * Reads only refs. It belongs to the Chipyard. */
Json *sources_commits(Chipyard *cy, GError **error);

/* The work trees behind those. */
List *sources_directories(Chipyard *cy, const Json *commits);

/* {"commits", "edits": {file: hash}}, which belongs to the Chipyard. Scans the work trees. */
Json *sources_scan(Chipyard *cy, GError **error);

/* How the checkout differs from a record that has those keys; NULL if it does not. Sees new edits
 * only with `scan`. */
const char *sources_difference(Chipyard *cy, const Json *record, bool scan);
