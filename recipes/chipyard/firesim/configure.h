/* `configure-firesim`: sets the user's own files up for plain `firesim` commands. */
#pragma once

#include "recipes/chipyard/firesim/design.h"

bool plan_configure(Plan *plan, const Args *args, GError **error);
Finding configure_inspect(const Design *design);
