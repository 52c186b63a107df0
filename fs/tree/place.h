/* The files that a directory gets for having a trigger or a setting. Paths are single names. */
#pragma once

#include "fs/tree/spot.h"

extern const View root_views[];
extern const View writable_directory_views[];
extern const View place_views[];

/* Sets the `error` beside a file and at the top; NULL clears both. For the mount's main thread. */
void place_set_error(const Spot *file, const GError *error);

/* For a line that was refused too late for its writer to hear. Until there is a newer job, `last`
 * is then absent, so that `cat last/wait` does not report the job before. */
void place_hide_last(const Spot *trigger);
