/* What the compile of a model and that of one dispatch have in common. As in Merlin, the command
 * names files in the output directory, but what it reads and writes are artifacts of the job. */
#pragma once

#include "core/store/product.h"
#include "targets/compile/outputs.h"

/* Adds a step that compiles the artifact `input` to the artifact `output`. The caller sets
 * `function`.
 */
Step *artifact_compile_add_step(Plan *plan, CompileOutputs *outputs, const char *stage,
                                const char *input, const char *output, Words flags);

/* The product of such a step. The caller sets its `outputs` and `make`. */
Product artifact_compile_product(const Step *step, bool is_dispatch);
