/* The commands and files that show results. */
#pragma once

#include "core/plan/plan.h"

extern const Subject results_subject;
