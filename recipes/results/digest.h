/* What reports need of one result, as one line of tab-separated cells.
 *
 * Every cell is valid UTF-8 without control characters, and empty for what the result lacks. */
#pragma once

#include "core/base/list.h"
#include "recipes/results/statistics.h"

#define DIGEST_VERSION 6 /* change it with the cells, and old lines are made again */
#define HOTTEST_DISPATCHES 10

/* In the order of the spreadsheet's columns. */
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
    R_COMPILER,
    R_COMMIT,
    R_SOURCE,
    R_MODEL_HASH,
    R_ARTIFACT_HASH,
    R_RUNTIME_HASH,
    R_HARDWARE_HASH, /* of the bitstream or the simulator */
    R_FLAGS,
    R_DISPATCHES, /* JSON: {"unit", "count", "total", "hottest": [[NAME, MEAN], ...]} */
    R_CHECK,      /* "right" or "wrong", if the outputs were checked */
    R_PROBLEM,    /* if set, the file is no result, and this says why */
    DIGEST_CELLS
} DigestCell;

typedef enum { M_NAME, M_UNIT, M_MEAN, M_STDEV, M_MIN, M_MAX, M_COUNT, MEASURE_CELLS } MeasureCell;

/* What reports call each cell. */
extern const char *const result_keys[DIGEST_CELLS], *const measure_keys[MEASURE_CELLS];

typedef struct Digest Digest;

typedef struct {
    const Digest *result;
    const char *cell[MEASURE_CELLS];
} MeasurementDigest;

struct Digest {
    const char *file; /* its name, escaped as in a URL */
    const char *stem; /* the model's own name, to which R_MODEL may add a directory */
    int64_t job;
    const char *cell[DIGEST_CELLS];
    bool has_failed; /* neither `passed` nor `unknown`, and not accepted */
    size_t count;    /* a result without measurements has one whose cells are all empty */
    MeasurementDigest measures[];
};

/* Reads any file, and appends its line without a newline. Safe on any thread. */
void digest_append(GString *out, const char *path);

/* Cuts up such a line, and points into it. NULL if it is torn. g_free() it. */
Digest *digest_parse(char *line);

bool measure_is_empty(const MeasurementDigest *measure);
double measure_number(const MeasurementDigest *measure, MeasureCell cell);
