/* The commands that run a compiled model with IREE's tools, and the timings that they give. */
#pragma once

#include "recipes/results/result.h"
#include "recipes/run/command.h"

/* Finds the tools, and adds the steps that a check needs. */
bool module_plan(Plan *plan, Run *run, GError **error);

/* Sets the run's commands: its outputs, its timing and each dispatch's, as far as it needs them. */
bool module_list_commands(Step *step, Run *run, GError **error);

/* For when the first of those was not found. If it only served a check that nobody asked for, takes
 * it out, marks the run as unchecked, and gives true. */
bool module_go_on_without_runner(Plan *plan, Run *run);

/* The main command, for a dry run. */
const Command *module_preview(Plan *plan, Run *run, GError **error);

/* Adds to the result what one of the timing commands printed. */
bool module_read_timing(const Command *command, const char *printed, Result *result,
                        GError **error);

/* Once all are read: says in the log which dispatches the result lacks. */
void module_note_unmeasured(Step *step, const Run *run, Result *result);
