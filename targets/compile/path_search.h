/* Finding the files that a flag's value may name, without knowing the value's syntax. */
#pragma once

#include "core/base/list.h"

/* It remembers the directories that it has read, so one search should serve a whole command. */
typedef struct PathSearch PathSearch;
PathSearch *path_search_new(void);
void path_search_free(PathSearch *search);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PathSearch, path_search_free)

/* The pieces of `value` that exist, from the current directory. With `across_separators`, also the
 * paths that hold separators themselves, as in `scope=dir/epoch=3.irpa`. The cost is linear. */
List *path_search_find(PathSearch *search, const char *value, bool across_separators);
