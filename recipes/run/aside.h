/* A cached compile with given flags, outside Merlin's output directories. */
#pragma once

#include "targets/compile/compile.h"

/* Adds a step that compiles the file `input` of the job's scratch directory, which an earlier step
 * puts there, to the artifact `output`. Both are plain names. */
void aside_plan_compile(Plan *plan, const Tool *compiler, const char *input, const char *output,
                        Words flags);
