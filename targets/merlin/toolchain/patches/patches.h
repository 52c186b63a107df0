/* `patches`: Merlin's changes to IREE, which are commits on top of an upstream base. */
#pragma once

#include "core/op/operation.h"

extern const Subject patches_subject;

/* `patches verify`, which is also `ci patch-gate`. */
bool patches_verify(const Args *args, GString *out, GError **error);
