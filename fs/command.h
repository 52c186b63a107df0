/* The command line. `words` are what follows the program's name.
 *
 * A command that has a plan, or is to wait its turn, is stored as a job, whose log is then
 * followed. Any other is executed in this process. */
#pragma once

#include "core/base/base.h"

bool command_execute(Words words, GError **error);
bool command_help(Words words, GError **error);
