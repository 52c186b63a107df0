/* What becomes of the outputs of a run: they are compared with its reference, and kept. */
#pragma once

#include "recipes/run/run.h"

/* Of Tensor. Sets the result's `check`, and its `unchecked` if the comparison proves nothing. */
bool check_outputs(Step *step, const Run *run, const GPtrArray *outputs, Result *result,
                   GError **error);

/* Likewise for the GBytes of each file that IREE's tool wrote. */
bool check_output_files(Step *step, const Run *run, const GPtrArray *files, Result *result,
                        GError **error);

/* How the result was checked, or why not, in a line; NULL if no check was due. */
const char *check_summary(Plan *plan, const Run *run, const Result *result);

/* Further lines on what may be behind a check that failed; or "". */
const char *check_advice(Plan *plan, const Run *run, const Check *check);
