/* `merlinfs chipyard ...`, and `chipyard/` in the tree. */
#pragma once

#include "core/op/operation.h"

extern const Subject chipyard_subject;
