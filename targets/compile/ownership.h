/* We replace only what we put there: in a directory that the user chose, and as a staged model. */
#pragma once

#include "targets/compile/compile.h"

/* Fails if `name` there, or a file below it, has content that is not ours. */
bool ownership_check(const Plan *plan, const Compilation *compilation, const char *name,
                     GError **error);

/* Remembers that the job's outputs so far are ours. */
bool ownership_claim(const Plan *plan, const Compilation *compilation, GError **error);
