/* `build`: IREE and Merlin's plugins, through CMake. It finds all that it needs before anything is
 * changed. */
#pragma once

#include "core/op/operation.h"

extern const Subject build_subject;
