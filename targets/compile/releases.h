/* The flags and passes of Merlin's targets that a stock release has dropped or renamed. */
#pragma once

#include "targets/iree/tool.h"

/* Changes a target's flags to what the compiler takes, and notes each change in the plan. */
void releases_adapt_flags(Plan *plan, const Tool *compiler, List *flags);
