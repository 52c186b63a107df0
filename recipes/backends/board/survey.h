/* What agent.sh says about a board as it connects. */
#pragma once

#include "recipes/backends/board/remote.h"

/* Fills in the Machine and the store. Cuts up `text`. */
bool survey_read(Plan *plan, Remote *remote, char *text, GError **error);
