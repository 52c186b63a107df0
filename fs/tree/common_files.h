/* The files that a directory gets for having a trigger or a setting, unless it has its own of the
 * same name. The paths in these tables are single names. */
#pragma once

#include "fs/tree/entry.h"

extern const View root_views[];
extern const View writable_directory_views[];
extern const View place_views[]; /* for a directory with a trigger */
