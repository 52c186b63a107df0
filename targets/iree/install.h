/* `setup iree`: stock releases from PyPI, side by side in the user's data directory. */
#pragma once

#include "core/op/operation.h"

extern const Subject install_subject;
