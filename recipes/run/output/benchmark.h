/* The timings that iree-benchmark-module prints, as a JSON report or as rows for a console. */
#pragma once

#include "recipes/results/measurement.h"

#define BENCHMARK_ROW "BM_"

/* One for each function in the report, and perhaps none. */
Measurements *benchmark_read_report(const char *printed, GError **error);

/* Gives the function's name in a row that has one sample; NULL for any other line. */
char *benchmark_read_row(const char *line, double *nanoseconds);
