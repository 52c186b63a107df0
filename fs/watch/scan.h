/* A worker's scan of one directory of the tree: it watches what the directory depends on, and then
 * takes a snapshot. In that order, no change can fall between the two. */
#pragma once

#include "fs/tree/input.h"

/* Takes an input_for_path(), and "sources", which says whether to watch the real directories behind
 * its collections and views anew. Gives the "snapshot", the "job" that the directory is about, and
 * if that is "unfinished" its "job watch". Gives the "mirror watch" of a mirrored collection. */
bool work_scan(Workspace *ws, Message *input, Message *output, GError **error);
