/* --parameters: weights that a module loads from a file when it starts. */
#pragma once

#include "core/base/list.h"

/* Of a value of the option; "" if it has none. */
char *parameters_scope(const char *value);

/* Refuses a file that is missing, or is not what its name says. */
bool parameters_check(Words values, GError **error);

/* Refuses values that leave out one of the model's `scopes`, in which "" is that of no name. */
bool parameters_check_scopes(Words values, const List *scopes, GError **error);

/* If IREE's complaint is about them, a further line with the way out; else NULL. */
const char *parameters_advice(const char *complaint, Words values);
