/* --build-benchmarks: compiling each dispatch of a model by itself, and zipping the results. */
#pragma once

#include "targets/compile/outputs.h"

/* For the step that has just compiled the model, and so dumped the dispatches' sources. */
void dispatches_add_steps(Plan *plan, CompileOutputs *outputs);
