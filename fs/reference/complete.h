/* Shell completion, from the tables and the live workspace. The scripts in shells/ only call it. */
#pragma once

#include "core/base/base.h"

#define COMPLETE_ARGUMENT "--complete"

/* `words` follow the program's name, and the last is the one being typed. Prints a line for each
 * way to finish it: the word, and perhaps a tab and its help. False if it is a file's name. */
bool complete_print(Words words);
