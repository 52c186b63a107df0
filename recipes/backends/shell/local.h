/* This machine as a Shell. */
#pragma once

#include "recipes/backends/shell/shell.h"

/* If the caller names its `hardware`, that stays as it is. */
Shell *local_shell_new(Plan *plan, const char *name, unsigned can);
