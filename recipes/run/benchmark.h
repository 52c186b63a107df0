/* Talking to iree-benchmark-module, wherever it runs. */
#pragma once

#include "recipes/run/run.h"

#define BENCHMARK_DEVICE "--device=local-task"

/* The MLIR that the run's module was made from. A compile leaves that beside a .vmfb. */
char *benchmark_source(const Plan *plan, const Run *run);

/* The flags that name the function and its inputs, with whole local paths. Reads the source. */
List *benchmark_call(Plan *plan, const Run *run, GError **error);

/* Those for the inputs that the user gave. Quick. */
bool benchmark_add_inputs(const Args *args, List *argv, GError **error);

/* The end of an input that names a file; or NULL. */
const char *benchmark_input_file(const char *input);

void benchmark_add_timing(const Run *run, List *argv);

/* The command that measures the run's module, given the paths of both where it will run. */
List *benchmark_command(Plan *plan, const Run *run, const char *tool, const char *module,
                        GError **error);

/* The measurements in what it printed. Having none fails with ENODATA. */
Json *benchmark_read(const char *printed, GError **error);

/* A value of --input with the real path of its file, if it has one. */
char *benchmark_find_input(const Args *args, const char *input, GError **error);
