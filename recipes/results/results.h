/* The commands and files that show results. */
#pragma once

#include "core/plan/plan.h"

extern const Subject results_subject;
extern const Subject profile_subject; /* which help lists among the commands for jobs */
