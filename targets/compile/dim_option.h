/* The option --dim, as users write it: `a=1`, `a = 1, 2` for a sweep, or `a=1,b=2`. */
#pragma once

#include "core/op/args.h"

/* From the option's values, a NAME=N for each size, without spaces or repeats. Fails if a value is
 * not of that form, or if two values give one name different sizes. */
List *dim_settings_read(Words values, GError **error);

/* Those of `settings` that have the same name as `setting`. */
List *dim_settings_like(const List *settings, const char *setting);

/* Whether a name has several sizes. */
bool dim_option_is_sweep(const Args *args);
