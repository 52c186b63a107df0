/* Talking to iree-benchmark-module, wherever it runs. */
#pragma once

#include "recipes/measure/run.h"

/* The command that measures the run's module, given the paths of both where it will run. */
List *benchmark_command(Plan *plan, const Run *run, const char *tool, const char *module,
                        GError **error);

/* The measurements in what it printed. Having none is a failure. */
Json *benchmark_read(const char *printed, GError **error);
