/* GOING: use scratch.h. */
#pragma once

#include "targets/compile/invoke.h"

static inline bool diagnosis_run_compiler(Step *step, const Compilation *compilation,
                                          GString *transcript, GError **error)
{
    step_name_files(step, step->relocation->planned[1], step->relocation->planned[3]);
    return invoke_compiler(step, compilation, transcript, error);
}
