/* The command `tune`. search.h has the algorithm. */
#pragma once

#include "core/op/operation.h"

extern const Subject tune_subject;
