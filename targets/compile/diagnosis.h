/* Running the compiler or the importer, and believing its exit status only as far as its output
 * allows. */
#pragma once

#include "core/plan/step.h"
#include "targets/compile/compile.h"

/* These run the step's command. They fail too if it printed an error or skipped a request. */
bool diagnosis_run_compiler(Step *step, const Compilation *compilation, GString *transcript,
                            GError **error);
bool diagnosis_run_importer(Step *step, const Compilation *compilation, GString *transcript,
                            GError **error);
