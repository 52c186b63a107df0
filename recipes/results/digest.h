/* A digest is what reports need of one result. The index stores it as one line of tab-separated
 * cells: those of the result, then those of each measurement.
 *
 * Every cell is valid UTF-8 without control characters, and empty for what the result lacks. */
#pragma once

#include "core/base/list.h"
#include "recipes/results/statistics.h"

#define DIGEST_VERSION 11 /* change it with the cells, so that old lines are made again */

typedef enum {
    /* The spreadsheet's columns, in its order. */
    CELL_JOB,
    CELL_TIME,
    CELL_MODEL,
    CELL_VARIANT,
    CELL_BACKEND,
    CELL_HARDWARE,
    CELL_VERDICT,
    CELL_TRACED,
    CELL_ACCEPTED,
    CELL_BUSY,
    CELL_CPU,
    CELL_TARGET,
    CELL_HW,
    CELL_LABEL,
    CELL_COMPILER,
    CELL_COMMIT,
    CELL_SOURCE,
    CELL_MODEL_HASH,
    CELL_ARTIFACT_HASH,
    CELL_RUNTIME_HASH,
    CELL_HARDWARE_HASH, /* of the bitstream or the simulator */
    CELL_FLAGS,
    CELL_SHAPES, /* with spaces between them, or NO_INPUTS */
    CELL_MADE_UP_INPUTS,
    CELL_DEVICE,
    CELL_REFERENCE,
    CELL_DIFFERENCE,
    CELL_UNCHECKED,
    CELL_LARGEST_ERROR, /* this and the next six are numbers */
    CELL_COSINE,
    CELL_NON_FINITE,
    CELL_PEAK_MEMORY,
    CELL_MODULE_SIZE,
    CELL_MEMORY,
    CELL_START_UP,
    CELL_RUNTIME,
    CELL_ONLY_DISPATCH,
    CELL_PROCESSOR_WORD, /* in hexadecimal; empty for 0 */
    CELL_VECTOR,
    CELL_ACCELERATOR,
    CELL_WORKAROUND,
    CELL_FAULT,
    CELL_LOCATED,

    /* JSON: {"unit", "profile", "shares", "count", "total", "hottest": [ROW, ...]}. A row is
     * [NAME, TOTAL], and in the player's profile also has CALLS, CODE and LINE. */
    CELL_DISPATCHES,
    CELL_SEARCH,     /* JSON; see search_summary.h */
    CELL_BY_PLAYER,  /* unlike CELL_RUNTIME, the same for IREE's results of every release */
    CELL_PROFILED,   /* the player's times include the cost of taking a profile */
    CELL_DIMENSIONS, /* see shapes.h */
    CELL_FAILED,
    CELL_CHECKED,
    CELL_WRONG_OUTPUTS,
    CELL_PLAIN_VARIANT, /* for these five, see inferred.h */
    CELL_CONDITIONS,
    CELL_COMPILE,
    CELL_PROGRAM,
    CELL_GIVEN_NAME,
    CELL_PROBLEM, /* if set, the file is no result, and this says why */
    DIGEST_CELLS
} DigestCell;

typedef enum {
    MEASUREMENT_NAME,
    MEASUREMENT_UNIT,
    MEASUREMENT_MEAN,
    MEASUREMENT_STDEV,
    MEASUREMENT_MIN,
    MEASUREMENT_MAX,
    MEASUREMENT_COUNT, /* of samples */
    MEASUREMENT_CELLS
} MeasurementCell;

/* What the spreadsheet and the JSON report call each cell. */
extern const char *const digest_keys[DIGEST_CELLS];
extern const char *const measurement_digest_keys[MEASUREMENT_CELLS];

typedef struct Digest Digest;

typedef struct {
    const Digest *result;
    const char *cell[MEASUREMENT_CELLS];
} MeasurementDigest;

struct Digest {
    const char *file; /* the result's name, escaped as in a URL */
    const char *stem; /* the model's own name, to which CELL_MODEL may add a directory */
    const char *cell[DIGEST_CELLS];

    /* The values of the cells that are not text. */
    int64_t job;
    bool is_traced;
    bool is_players;
    bool lacks_accelerator; /* its design has one, and its code does not use it */
    bool is_accepted;       /* the user has said that this kind of failure is harmless */
    bool was_busy;          /* the load average was above the number of cores, and that matters */
    bool has_failed;        /* its check failed, or its verdict is a failure that is not accepted */
    bool was_checked;
    bool has_independent_check; /* its reference does not share the compiler */
    bool has_wrong_outputs;
    bool is_program;
    bool lacks_shapes; /* it is of a model, and does not say what shapes the inputs had */
    bool has_given_name;

    size_t measurement_count; /* a result without any has one whose cells are all empty */
    MeasurementDigest measurements[];
};

/* Reads any file, and appends its line without a newline. Safe on any thread. */
void digest_append(GString *out, const char *path);

/* Cuts up such a line, and points into it. Gives NULL for a torn line. g_free() frees a digest. */
Digest *digest_parse(char *line);

/* A cell that a result lacks is neither the same as another nor different from it. */
bool same_cell(const Digest *a, const Digest *b, DigestCell cell);
bool cells_differ(const Digest *a, const Digest *b, DigestCell cell);

bool measurement_digest_is_empty(const MeasurementDigest *measurement);
double measurement_digest_number(const MeasurementDigest *measurement, MeasurementCell cell);
