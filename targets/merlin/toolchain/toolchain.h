/* From a fresh clone of Merlin to a built compiler: `setup`, `build`, `patches` and `ci`. */
#pragma once

#include "core/op/operation.h"

extern const Subject build_subject;
extern const Subject setup_subject;
extern const Subject patches_subject;
extern const Subject ci_subject;
