/* Which results may be compared, and what the comparison says. Every report shows this one.
 *
 * A table holds what differs only in its variant: one measurement of one model, in one unit, on one
 * piece of hardware, on inputs of one shape, in one setup (see grouping.c). A row is a variant's
 * newest result; nothing is ever pooled. */
#pragma once

#include "recipes/results/index.h"

/* All the runs of one variant of a model on one piece of hardware and one shape of inputs,
 * whatever they measured. */
typedef struct {
    const Digest *newest;
    int runs, failures;
    const Digest *last_good; /* the newest that has not failed; or NULL */
    int failures_since;      /* after that */
} Variant;

/* What the runs in one table have found out about one artifact, under any variant. */
typedef struct {
    const Digest *check; /* the newest, of the independent ones if there are any; or NULL */
} Artifact;

typedef struct {
    const MeasurementDigest *newest;
    GQueue measurements; /* of MeasurementDigest, oldest first */
    const Variant *variant;
    const Artifact *artifact; /* of the newest; NULL if that names none */
    Summary summary;          /* of the newest, without its range */
    Estimate estimate;
    bool is_comparable;
    bool is_baseline;
    double speedup;            /* 0 if there is none to give */
    Significance significance; /* of its difference from the baseline */
    bool is_doubtful;          /* either side was on a busy machine, or may have had other shapes */
    List *notes;
} Row;

typedef struct {
    GPtrArray *rows;     /* the baseline, then the fastest first, then the failed */
    const Row *baseline; /* NULL if there is none; one that the user chose may have failed */
    bool has_chosen_baseline;
    const char *dimensions; /* as CELL_DIMENSIONS; its rows have those, or none */
    Scale scale;
} Table;

typedef struct {
    GPtrArray *tables; /* by model, hardware and shape; results without timings have their own */
    List *unmatched;   /* the baselines asked for that no result has */
    guint row_count;
    GPtrArray *groups; /* owns the tables, rows and variants */
} Comparison;

/* Each of `baselines` is a variant, with or without its inputs, an hw, a label or a job's id; a
 * table takes the first that it has. Points into `index`. */
Comparison *comparison_new(const ResultIndex *index, Words baselines);
void comparison_free(Comparison *comparison);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Comparison, comparison_free)

bool table_counts_instructions(const Table *table);

/* Any one of the table's measurements, for the cells that they all share. */
const MeasurementDigest *table_sample(const Table *table);

/* A measurement of the row, in the light of the last few runs of the same code up to `last`. */
Estimate row_estimate(const MeasurementDigest *measurement, const GList *last);
