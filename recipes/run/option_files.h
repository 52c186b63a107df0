/* The options of `run` whose values may name a file after something else: --input and --expect take
 * [NAME=]FILE or [NAME=]TEXT, and --parameters takes [SCOPE=]FILE. */
#pragma once

#include "core/op/args.h"

/* These give the value as it is stored, with the file's whole path. A tensor's has an @ before it.
 */
char *option_find_tensor(const Args *args, const char *value, GError **error);
char *option_find_parameters(const Args *args, const char *value, GError **error);

/* The end of a stored value that names a file; NULL if it names none, or for any other option. */
const char *option_file(const char *option, const char *value);

/* What follows NAME= in a stored value of --input or --expect; all of it if it has no name. */
const char *option_after_name(const char *value);
