/* Inputs for a model whose user gave none. On ones, code that reads the wrong element or ignores a
 * sign is still right, so the values vary. */
#pragma once

#include "targets/tensor/tensor.h"

#define MOST_MADE_UP_GIB 4

/* The same values for the same type and seed, on every machine. Fails if it would be too large.
 *
 * Floats lie between -2 and 2, with both signs and some zeros; a lone one is often a scale, and
 * lies between 1/4 and 1. Integers of 8 and 16 bits span their range. Wider ones are often indices,
 * and are 1. */
Tensor *tensor_make_up(const TensorType *type, guint seed, GError **error);
