/* Inputs for a model whose user gave none. On ones, code that reads the wrong element or ignores a
 * sign is still right, so the values vary. */
#pragma once

#include "targets/tensor/tensor.h"

/* The same values for the same type and seed, on every machine. Fails if it would be too large. */
Tensor *tensor_make_up(const TensorType *type, guint seed, GError **error);
