/* Usage texts, from the operation table. */
#pragma once

#include "core/op/args.h"

/* The usage and options of an operation, without the options that `bound` (or NULL) has set.
 * `command` is what the usage line begins with. */
void help_operation(GString *out, const Operation *op, const Args *bound, const char *command);

/* A line for each operation whose name begins with the word `group`, or for all if that is NULL. */
void help_commands(GString *out, const char *group);

/* The pieces of help_operation(): its first line, and the two columns of an option. */
char *help_usage(const Operation *op, const Args *bound, const char *command);
char *help_synopsis(const Option *option);
char *help_explanation(const Option *option);
