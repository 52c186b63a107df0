/* The first step of a compile, which makes the MLIR to compile an artifact of the job. It imports
 * an ONNX model, copies an MLIR one, or takes the file that is already in the output directory. */
#pragma once

#include "targets/compile/outputs.h"

Step *staging_add_step(Plan *plan, CompileOutputs *outputs);
