/* The flags and passes of Merlin's targets that a stock release has dropped or renamed. */
#pragma once

#include "targets/iree/tool.h"

/* Changes a target's flags to what a stock compiler takes, and notes each change in the plan. Any
 * other compiler keeps them as they are. */
void releases_adapt_flags(Plan *plan, const Tool *compiler, List *flags);

/* What to give instead, if `text` (a user's flag, or the compiler's complaint) has a flag or a pass
 * that this release no longer takes; else NULL. */
char *releases_way_out(const Tool *compiler, const char *text);
