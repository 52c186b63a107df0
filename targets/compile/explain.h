/* The message of a compile or an import that failed: what it means, the tool's own words, the ONNX
 * operator at fault, and the way out. */
#pragma once

#include "core/plan/step.h"
#include "targets/compile/compile.h"
#include "targets/compile/diagnostics.h"

/* Whether the step's input is the staged MLIR, and not a single dispatch. */
bool compiles_whole_model(const Step *step, const Compilation *compilation);

/* Each gives false. `cause` is the error of step_spawn(), or NULL if the tool exited with 0. */
bool fail_to_compile(Step *step, const Compilation *compilation, const Problem *problem,
                     const GError *cause, GError **error);
bool fail_to_import(const Step *step, const Compilation *compilation, const Problem *problem,
                    const GError *cause, GError **error);
