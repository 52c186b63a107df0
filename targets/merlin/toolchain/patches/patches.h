#pragma once

#include "core/op/operation.h"

/* `patches verify`, which is also `ci patch-gate`. */
bool patches_verify(const Args *args, GString *out, GError **error);
