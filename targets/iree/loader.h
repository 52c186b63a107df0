/* Where the dynamic loader finds a library. */
#pragma once

#include "core/base/list.h"

/* Adds the directories of an RPATH, a RUNPATH or LD_LIBRARY_PATH, which may be NULL. Gives false if
 * one of them depends on the loader's own settings. */
bool loader_add_directories(List *directories, const char *search, const char *origin);

/* The first file of that name in them, or NULL. A name with a slash is a path. */
char *loader_find(const char *name, const List *directories);

/* The libraries of that name that ldconfig has registered, one for each architecture. */
List *loader_find_registered(const char *name);
