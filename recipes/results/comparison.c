#include "recipes/results/comparison.h"

#include "recipes/results/grouping.h"
#include "recipes/results/measurement.h"

#include <math.h>

#define MOST_RERUNS 10 /* that tell how much runs of the same code scatter */

/* A cell that a result lacks is neither the same as another nor different from it. */
static bool same_cell(const Digest *a, const Digest *b, DigestCell cell)
{
    return *a->cell[cell] && streq(a->cell[cell], b->cell[cell]);
}

static bool cells_differ(const Digest *a, const Digest *b, DigestCell cell)
{
    return *a->cell[cell] && *b->cell[cell] && !streq(a->cell[cell], b->cell[cell]);
}

static bool ran_the_same_code(const Digest *a, const Digest *b)
{
    return same_cell(a, b, CELL_ARTIFACT_HASH) && !cells_differ(a, b, CELL_RUNTIME_HASH) &&
           !cells_differ(a, b, CELL_HARDWARE_HASH);
}

/* Estimates the newest mean in the light of the recent runs of the same code. */
static Estimate estimate_row(const Row *row)
{
    double means[MOST_RERUNS];
    size_t count = 0;
    const GList *at = row->measurements.tail;
    for (int age = 0; at && age < MOST_RERUNS; age++, at = at->prev) {
        const MeasurementDigest *rerun = at->data;
        if (!rerun->result->has_failed && ran_the_same_code(rerun->result, row->newest->result))
            means[count++] = measurement_digest_number(rerun, MEASUREMENT_MEAN);
    }
    return estimate_of(row->summary, summary_of(means, count));
}

/* An unchecked run passes, even of code whose last check failed. Gives that check's result. */
static const Digest *find_wrong_outputs(const Row *row)
{
    const Digest *newest = row->newest->result;
    for (const GList *at = row->measurements.tail; at; at = at->prev) {
        const Digest *run = ((const MeasurementDigest *)at->data)->result;
        if (run->was_checked && same_cell(run, newest, CELL_ARTIFACT_HASH))
            return run != newest && run->has_wrong_outputs ? run : NULL;
    }
    return NULL;
}

static bool is_comparable(const Row *row)
{
    const char *unit = row->newest->cell[MEASUREMENT_UNIT];
    bool less_is_better = streq(unit, UNIT_NS) || streq(unit, UNIT_CYCLES);
    bool has_failed = row->newest->result->has_failed || row->variant->newest->has_failed;
    return less_is_better && row->summary.mean > 0 && !has_failed && !find_wrong_outputs(row);
}

static bool is_named_exactly(const Digest *result, const char *name)
{
    return streq(result->cell[CELL_JOB], name) || streq(result->cell[CELL_VARIANT], name);
}

static bool is_named(const Digest *result, const char *name)
{
    return streq(result->cell[CELL_JOB], name) ||
           g_ascii_strcasecmp(result->cell[CELL_VARIANT], name) == 0 ||
           g_ascii_strcasecmp(result->cell[CELL_HW], name) == 0 ||
           g_ascii_strcasecmp(result->cell[CELL_LABEL], name) == 0;
}

typedef enum { ANY_ROW, COMPARABLE_ROW } RowFilter;

/* The first row with exactly that name, or else the first that goes by it at all. */
static const Row *find_named(const Table *table, const char *name, RowFilter filter)
{
    const Row *inexact = NULL;
    FOR_EACH (const Row, row, table->rows) {
        if (filter == COMPARABLE_ROW && !row->is_comparable)
            continue;
        if (is_named_exactly(row->newest->result, name))
            return row;
        if (!inexact && is_named(row->newest->result, name))
            inexact = row;
    }
    return inexact;
}

static const Row *find_first_named(const Table *table, Words names, RowFilter filter)
{
    FOR_EACH_WORD (name, names) {
        const Row *row = find_named(table, name, filter);
        if (row)
            return row;
    }
    return NULL;
}

/* A row that the user chose stays the baseline even if it failed, since another would mislead. */
static const Row *choose_baseline(const Table *table, Words asked)
{
    const Row *chosen = find_first_named(table, asked, ANY_ROW);
    if (chosen)
        return chosen;
    Words usual_names = WORDS("baseline", "scalar", "default", "RVV");
    const Row *usual = find_first_named(table, usual_names, COMPARABLE_ROW);
    if (usual)
        return usual;
    FOR_EACH (const Row, row, table->rows)
        if (row->is_comparable)
            return row;
    return NULL;
}

static void note_doubts(Row *row)
{
    const Variant *variant = row->variant;
    const Digest *result = row->newest->result;
    const Digest *wrong = find_wrong_outputs(row);
    if (variant->newest != result && variant->newest->has_failed)
        list_addf(row->notes, "since then job %s: %s", variant->newest->cell[CELL_JOB],
                  variant->newest->cell[CELL_VERDICT]);
    else if (wrong)
        list_addf(row->notes, "wrong outputs in job %s", wrong->cell[CELL_JOB]);
    else if (variant->failures > (variant->newest->has_failed ? 1 : 0))
        list_addf(row->notes, "%d of %d runs failed", variant->failures, variant->runs);
    if (result->is_accepted)
        list_addf(row->notes, "%s, but accepted", result->cell[CELL_VERDICT]);
    if (result->is_traced)
        list_add(row->notes, "traced");
    if (result->was_busy && !measurement_digest_is_empty(row->newest))
        list_add(row->notes, "busy machine");
}

static void compare_with(Row *row, const Row *baseline)
{
    const Digest *ours = row->newest->result;
    const Digest *theirs = baseline->newest->result;
    if (!baseline->is_comparable) {
        list_add(row->notes, "the baseline failed");
        return;
    }
    row->speedup = MIN(baseline->summary.mean / row->summary.mean, G_MAXFLOAT);
    if (row == baseline)
        return;
    row->significance = estimates_differ(row->estimate, baseline->estimate);
    if (row->significance != BEYOND_NOISE)
        list_add(row->notes, row->significance == WITHIN_NOISE ? "within noise" : "noise unknown");
    if (same_cell(ours, theirs, CELL_ARTIFACT_HASH))
        list_add(row->notes, "same artifact");
    if (cells_differ(ours, theirs, CELL_MODEL_HASH))
        list_add(row->notes, "another model file");
    if (cells_differ(ours, theirs, CELL_RUNTIME_HASH))
        list_add(row->notes, "another run-time");
    if (cells_differ(ours, theirs, CELL_HARDWARE_HASH))
        list_add(row->notes, "another build of the hardware");
    if (*ours->cell[CELL_TARGET] && !same_cell(ours, theirs, CELL_TARGET))
        list_addf(row->notes, "target %s", ours->cell[CELL_TARGET]);
}

static int compare_rows(const void *left, const void *right, void *baseline)
{
    const Row *a = *(const Row *const *)left, *b = *(const Row *const *)right;
    if (a == baseline || b == baseline)
        return (b == baseline) - (a == baseline);
    if (a->is_comparable != b->is_comparable)
        return a->is_comparable ? -1 : 1;
    return (a->summary.mean > b->summary.mean) - (a->summary.mean < b->summary.mean);
}

static void assess_row(Row *row)
{
    row->summary = (Summary){
        .count = measurement_digest_number(row->newest, MEASUREMENT_COUNT),
        .mean = measurement_digest_number(row->newest, MEASUREMENT_MEAN),
        .stdev = measurement_digest_number(row->newest, MEASUREMENT_STDEV),
    };
    row->estimate = estimate_row(row);
    row->is_comparable = is_comparable(row);
}

/* A table is shown in the unit that suits its least mean. */
static Scale choose_scale(const Table *table)
{
    double least = INFINITY;
    FOR_EACH (const Row, row, table->rows)
        least = MIN(least, row->summary.mean);
    return scale_for(least, table_sample(table)->cell[MEASUREMENT_UNIT]);
}

static void judge_row(Row *row, const Row *baseline)
{
    if (row == baseline)
        list_add(row->notes, "baseline");
    if (baseline && row->is_comparable)
        compare_with(row, baseline);
    note_doubts(row);
}

static void judge_table(Table *table, Words baselines)
{
    FOR_EACH (Row, row, table->rows)
        assess_row(row);
    table->scale = choose_scale(table);
    if (!measurement_digest_is_empty(table_sample(table)))
        table->baseline = choose_baseline(table, baselines);
    FOR_EACH (Row, row, table->rows)
        judge_row(row, table->baseline);
    g_ptr_array_sort_with_data(table->rows, compare_rows, (void *)table->baseline);
}

static bool any_is_named(const ResultIndex *index, const char *name)
{
    FOR_EACH (const Digest, result, index->results)
        if (is_named(result, name))
            return true;
    return false;
}

static void table_clear(void *table)
{
    g_ptr_array_unref(((Table *)table)->rows);
}

Comparison *comparison_new(const ResultIndex *index, Words baselines)
{
    Comparison *comparison = g_new(Comparison, 1);
    *comparison = (Comparison){
        .tables = g_ptr_array_new_with_free_func(table_clear),
        .unmatched = list_new(),
        .groups = g_ptr_array_new_with_free_func(g_free),
    };
    grouping_fill(comparison, index, baselines);
    FOR_EACH (Table, table, comparison->tables)
        judge_table(table, baselines);
    g_ptr_array_sort(comparison->tables, grouping_compare_tables);
    FOR_EACH_WORD (name, baselines)
        if (!any_is_named(index, name))
            list_add(comparison->unmatched, name);
    return comparison;
}

void comparison_free(Comparison *comparison)
{
    g_ptr_array_unref(comparison->tables);
    g_ptr_array_unref(comparison->unmatched);
    g_ptr_array_unref(comparison->groups);
    g_free(comparison);
}

const MeasurementDigest *table_sample(const Table *table)
{
    return ((const Row *)table->rows->pdata[0])->newest;
}
