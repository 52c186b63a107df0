/* Executing the compiler or the importer, and believing its exit status only as far as its output
 * allows. */
#pragma once

#include "core/plan/step.h"
#include "targets/compile/compile.h"

/* These execute the step's command, as the `make` of a Product. They also fail if it printed an
 * error, skipped a request or wrote no output. */
bool invoke_compiler(Step *step, const Compilation *compilation, GString *transcript,
                     GError **error);
bool invoke_importer(Step *step, const Compilation *compilation, GString *transcript,
                     GError **error);

/* How much memory each needs for that input. */
int compiler_memory_mib(const char *input, bool is_dispatch);
int importer_memory_mib(const Workspace *ws, const char *input);
