/* `results reproduce`: running a result's command again, with all that went into it. */
#pragma once

#include "core/op/operation.h"

extern const Subject reproduce_subject;
