/* A cached compile of a job's own file with given flags. It has no target and no output directory.
 */
#pragma once

#include "targets/iree/tool.h"

typedef struct {
    const Tool *compiler;
    const char *directory; /* of the job's own */
    const char *input;     /* the name of a file that an earlier step puts there */
    const char *output;    /* the name of the module there, and among the job's artifacts */
    Words flags;
    Words fallback_flags; /* to try instead if the compile fails with `flags`; or NULL */
} ScratchCompile;

/* Adds the step. The compiler and the names must last as long as the plan. */
void scratch_compile_plan(Plan *plan, const ScratchCompile *compile);
