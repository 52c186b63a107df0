/* The step that executes a batch on a Shell. Such a batch has one run, since a sweep makes jobs. */
#pragma once

#include "recipes/backends/shell/shell.h"

/* A Shell's Machine.plan. */
bool measure_plan(Plan *plan, Machine *machine, Batch *batch, GError **error);
