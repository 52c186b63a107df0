/* `run` and `backend ...`, and `backends/` in the tree. */
#pragma once

#include "core/op/operation.h"

extern const Subject backends_subject;

extern const Option backend_option[];
