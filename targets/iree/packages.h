/* What pip has installed in a Python environment, read from the names of its directories. */
#pragma once

#include "core/base/files.h"

/* Those where packages may be. The newest Python comes first. */
List *packages_directories(const char *environment);

/* The first that holds IREE's packages, or NULL. */
char *packages_directory(const char *environment);

/* NULL if it is not installed. `name` has underscores for hyphens: iree_base_compiler. */
char *packages_version(const char *directory, const char *name);
