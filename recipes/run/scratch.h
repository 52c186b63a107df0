/* A job's directory for files that nobody needs once it has ended. */
#pragma once

#include "core/plan/plan.h"

/* The path of a name there, or with NULL of the directory. It belongs to the plan. */
const char *scratch_path(Plan *plan, const char *name);

bool scratch_remove(Plan *plan, GError **error);

/* An empty text that the plan owns. */
GString *scratch_text(Plan *plan);
