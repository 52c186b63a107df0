/* A worker's scan of one directory of the tree: it watches what the directory depends on, and then
 * takes a snapshot. In that order, no change can fall between the two. */
#pragma once

#include "fs/tree/input.h"

/* Takes an input_for_path(), and "sources", which says whether to watch the real directories behind
 * its collections and views anew. Gives the "snapshot" and the "job" that the directory is about.
 * If that job is "unfinished", gives its "job watch". Gives a mirrored collection's "mirror watch".
 */
bool work_scan(Workspace *ws, Message *input, Message *output, GError **error);
