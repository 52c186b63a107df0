/* For `backend check`: whether IREE's run-time starts on a Shell. */
#pragma once

#include "recipes/backends/shell/shell.h"

/* Also logs what and where its tools are, and what they load. The shell is entered, and has a
 * `runtime`. */
bool shell_check_runtime(Shell *shell, Step *step, GError **error);
