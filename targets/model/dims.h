/* The dynamic dimensions of a function's inputs, and --dim, which gives them sizes. */
#pragma once

#include "targets/model/interface.h"

/* What --dim calls that axis of an input: the model's name for it, else INPUT.AXIS. */
char *dim_name(const Port *input, int axis);

/* `--dim NAME=N`, as a user would type it. */
char *dim_option_text(const char *name);

/* Each setting is NAME=N, and gives its size to every dimension of that name, in outputs too.
 * INPUT.AXIS works for a named one as well. Fails, with the names that there are, for one that is
 * unknown or that contradicts the model or another setting. */
bool dims_apply(Function *function, Words settings, GError **error);
