/* The commands that run a program, with its arguments and files. */
#pragma once

#include "recipes/run/command.h"

/* Refuses what could not work, and adds no step. */
bool program_plan(Plan *plan, Run *run, GError **error);

/* Sets the run's commands: the same one for each repetition. */
bool program_list_commands(Step *step, Run *run, GError **error);

/* That one, for a dry run. */
const Command *program_preview(Plan *plan, const Run *run);
