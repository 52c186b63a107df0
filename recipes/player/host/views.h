/* Between a hal.buffer_view and the type of a tensor. */
#pragma once

#include "recipes/player/host/host.h"

#define ENCODING_DENSE 1 /* row by row */

/* With no dimensions yet. */
Object *view_new(Host *host, Object *buffer, uint32_t element, uint32_t encoding);

Object *view_of_input(Host *host, const Tensor *input);

/* Refuses a type that a Tensor cannot have. */
Output view_to_output(Host *host, const Object *view);

/* Whether a view is what another describes. As in IREE, the sign of integers does not count. */
bool view_fits(const Object *view, const Object *wanted);

/* `1x128xf32`. */
char *view_text(const Object *view);
