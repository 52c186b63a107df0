/* The command line: `words` are what follows the program's name. */
#pragma once

#include "core/base/base.h"

bool command_run(Words words, GError **error);
bool command_help(Words words, GError **error);
