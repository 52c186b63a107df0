/* What reports need of one result, as one line of tab-separated cells.
 *
 * Every cell is valid UTF-8 without control characters, and empty for what the result lacks. */
#pragma once

#include "core/base/list.h"
#include "recipes/results/statistics.h"

#define DIGEST_VERSION "3" /* change it with the cells, and old lines are made again */
#define HOTTEST_DISPATCHES 10

typedef enum {
    R_JOB,
    R_TIME,
    R_MODEL,
    R_VARIANT,
    R_BACKEND,
    R_HARDWARE,
    R_VERDICT,
    R_TRACED,   /* "true" or "false" */
    R_ACCEPTED, /* likewise: the user has said that this kind of failure is harmless */
    R_BUSY,     /* likewise: the load average was above the number of cores */
    R_CPU,
    R_TARGET,
    R_HW,
    R_LABEL,
    R_MODEL_HASH,
    R_ARTIFACT_HASH,
    R_COMPILER,
    R_COMMIT,
    R_FLAGS,
    R_DISPATCHES, /* JSON: {"unit", "count", "total", "hottest": [[NAME, MEAN], ...]} */
    R_PROBLEM,    /* if set, the file is no result, and this says why */
    RESULT_CELLS
} ResultCell;

typedef enum { M_NAME, M_UNIT, M_MEAN, M_STDEV, M_MIN, M_MAX, M_COUNT, MEASURE_CELLS } MeasureCell;

typedef struct Result Result;

typedef struct {
    const Result *result;
    const char *cell[MEASURE_CELLS];
} Measure;

struct Result {
    const char *file; /* its name, escaped as in a URL */
    int64_t job;
    const char *cell[RESULT_CELLS];
    size_t count; /* a result without measurements has one whose cells are all empty */
    Measure measures[];
};

/* Reads any file, and appends its line. */
void digest_append(GString *out, const char *path);

/* Cuts up a line without its newline, and points into it. NULL if it is torn. g_free() it. */
Result *digest_parse(char *line);

/* Failed, timed out or killed: anything but `passed` and `unknown`, unless accepted. */
bool result_has_failed(const Result *result);

bool measure_is_empty(const Measure *measure);
Summary measure_summary(const Measure *measure);
