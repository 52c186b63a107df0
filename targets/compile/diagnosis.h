/* Running the compiler, and believing its exit status only as far as its output allows. */
#pragma once

#include "core/run/step.h"
#include "targets/compile/compile.h"

/* Runs the step's command. Fails too if the compiler skipped a pass pipeline or a CPU feature. */
bool diagnosis_run_compiler(Step *step, const Compilation *compilation, GString *transcript,
                            GError **error);
