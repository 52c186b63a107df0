/* The shapes of a run's inputs as reports compare and show them. */
#pragma once

#include "core/base/list.h"

#define NO_INPUTS "none"

/* One short word without the element types, the same for runs that may be compared: `1x128*3,4` for
 * three inputs of 1x128 and one of 4. An input without dimensions is `()`. Empty for NULL. */
char *shapes_dimensions(const List *shapes);
