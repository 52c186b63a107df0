/* Naming a run's result, and publishing it. */
#pragma once

#include "recipes/run/run.h"

/* Gives the result those of the backend's settings that apply to the run. */
void run_add_settings(const Workspace *ws, const Run *run, Result *result);

/* Adds what was run and how, where the result does not say it yet. Its `settings` become part of
 * its variant. */
bool run_publish(Step *step, const Run *run, Result *result, GError **error);

/* For a program of a workload that was staged before, of which only its console tells. */
bool workload_publish(Step *step, const Backend *backend, Result *result, GError **error);

/* Names a result as its program named itself, else `model` and "default". */
void result_name_as_reported(Result *result, const char *model);

/* What results call its model. It belongs to the plan. */
const char *run_model_name(Plan *plan, const Run *run);
