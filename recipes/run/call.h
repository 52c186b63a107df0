/* Which function of a module is called, and with what: the flags that IREE's tools take for that.
 */
#pragma once

#include "recipes/run/run.h"

#define INPUT_FLAG "--input="

/* The MLIR that the run's module was made from. A compile leaves that beside a .vmfb. */
char *call_source(const Plan *plan, const Run *run);

/* Reads the source for them. They have whole local paths, and belong to the plan. */
Words call_flags(Plan *plan, const Run *run, GError **error);

/* For a planner. Refuses a missing input, and where the source is quick to read, a wrong call. */
bool call_check(Plan *plan, const Run *run, GError **error);
