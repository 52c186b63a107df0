#include "recipes/results/comparison.h"

#include "recipes/results/grouping.h"
#include "recipes/results/measurement.h"

#include <math.h>

#define MOST_RERUNS 10 /* that tell how much runs of the same code scatter */

/* Whatever differs between the timings of two such runs is noise. */
static bool is_rerun(const Digest *a, const Digest *b)
{
    bool is_same_code = same_cell(a, b, CELL_ARTIFACT_HASH) || same_cell(a, b, CELL_COMPILE);
    return is_same_code && same_cell(a, b, CELL_CONDITIONS) &&
           !cells_differ(a, b, CELL_HARDWARE_HASH);
}

/* Equal code gives equal counts of instructions, so one sample is enough. */
static bool is_exact(const MeasurementDigest *measurement)
{
    return streq(measurement->cell[MEASUREMENT_UNIT], UNIT_INSTRUCTIONS) &&
           !measurement_digest_number(measurement, MEASUREMENT_STDEV);
}

static Summary summary_in(const MeasurementDigest *measurement)
{
    return (Summary){
        .count = measurement_digest_number(measurement, MEASUREMENT_COUNT),
        .mean = measurement_digest_number(measurement, MEASUREMENT_MEAN),
        .stdev = measurement_digest_number(measurement, MEASUREMENT_STDEV),
    };
}

Estimate row_estimate(const MeasurementDigest *measurement, const GList *last)
{
    Summary summary = summary_in(measurement);
    if (is_exact(measurement))
        return (Estimate){.mean = summary.mean, .freedom = 1};
    double means[MOST_RERUNS];
    size_t count = 0;
    const Digest *own = measurement->result;
    const GList *at = last;
    for (int age = 0; at && age < MOST_RERUNS; age++, at = at->prev) {
        const MeasurementDigest *other = at->data;
        const Digest *run = other->result;
        if (!run->has_failed && run->lacks_shapes == own->lacks_shapes && is_rerun(run, own))
            means[count++] = measurement_digest_number(other, MEASUREMENT_MEAN);
    }
    return estimate_of(summary, summary_of(means, count));
}

/* A run passes if it is unchecked, or checked by the compiler that made the mistake, even where its
 * artifact is known to be wrong. Gives the result that showed that. */
static const Digest *find_wrong_outputs(const Row *row)
{
    const Digest *newest = row->newest->result;
    const Digest *check = row->artifact ? row->artifact->check : NULL;
    if (!check || !check->has_wrong_outputs || newest->has_wrong_outputs)
        return NULL;
    bool has_as_good_a_check =
        newest->has_independent_check || (newest->was_checked && !check->has_independent_check);
    return has_as_good_a_check ? NULL : check;
}

static bool is_comparable(const Row *row)
{
    const char *unit = row->newest->cell[MEASUREMENT_UNIT];
    bool less_is_better = g_strv_contains(WORDS(UNIT_NS, UNIT_CYCLES, UNIT_INSTRUCTIONS), unit);
    bool has_failed = row->newest->result->has_failed || row->variant->newest->has_failed;
    return less_is_better && row->summary.mean > 0 && !has_failed && !find_wrong_outputs(row);
}

/* How well a name fits a result, from worst to best. */
typedef enum { NO_FIT, FITS_LOOSELY, FITS_BUT_FOR_INPUTS, FITS_EXACTLY } Fit;

static Fit fit_of(const Digest *result, const char *name)
{
    static const DigestCell names[] = {CELL_VARIANT, CELL_PLAIN_VARIANT, CELL_HW, CELL_LABEL};
    if (streq(result->cell[CELL_JOB], name) || streq(result->cell[CELL_VARIANT], name))
        return FITS_EXACTLY;
    if (streq(result->cell[CELL_PLAIN_VARIANT], name))
        return FITS_BUT_FOR_INPUTS;
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (g_ascii_strcasecmp(result->cell[names[i]], name) == 0)
            return FITS_LOOSELY;
    return NO_FIT;
}

/* The first of the rows that the name fits best. */
static const Row *find_named(const GPtrArray *rows, const char *name)
{
    const Row *best = NULL;
    Fit best_fit = NO_FIT;
    FOR_EACH (const Row, row, rows) {
        Fit fit = fit_of(row->newest->result, name);
        if (fit > best_fit) {
            best = row;
            best_fit = fit;
        }
    }
    return best;
}

static const Row *find_first_named(const GPtrArray *rows, Words names)
{
    FOR_EACH_WORD (name, names) {
        const Row *row = find_named(rows, name);
        if (row)
            return row;
    }
    return NULL;
}

/* Such a row is there to be compared with something else. */
static bool is_tuned(const Row *row)
{
    g_auto(GStrv) parts = g_strsplit(row->newest->result->cell[CELL_VARIANT], ",", -1);
    return g_strv_contains((Words)parts, "tuned");
}

/* A baseline without shapes would cast doubt on rows that can be compared without any. */
static GPtrArray *possible_baselines(const Table *table)
{
    g_autoptr(GPtrArray) comparable = g_ptr_array_new();
    g_autoptr(GPtrArray) with_shapes = g_ptr_array_new();
    FOR_EACH (Row, row, table->rows) {
        if (!row->is_comparable)
            continue;
        g_ptr_array_add(comparable, row);
        if (!row->newest->result->lacks_shapes)
            g_ptr_array_add(with_shapes, row);
    }
    return g_ptr_array_ref(with_shapes->len > 1 ? with_shapes : comparable);
}

/* No other row replaces one that the user chose, even if that failed, since it would mislead. */
static const Row *choose_baseline(const Table *table, Words asked)
{
    const Row *chosen = find_first_named(table->rows, asked);
    if (chosen)
        return chosen;
    g_autoptr(GPtrArray) possible = possible_baselines(table);
    for (guint i = possible->len; i--;)
        if (possible->len > 1 && is_tuned(possible->pdata[i]))
            g_ptr_array_remove_index(possible, i);
    const Row *usual = find_first_named(possible, WORDS("baseline", "scalar", "default", "RVV"));
    return usual ? usual : array_item(possible, 0);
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
    if (result->has_wrong_outputs)
        list_add(row->notes, "wrong outputs");
    else if (result->is_accepted)
        list_addf(row->notes, "%s, but accepted", result->cell[CELL_VERDICT]);
    if (result->lacks_accelerator)
        list_add(row->notes, "no accelerator instruction");
    if (*result->cell[CELL_WORKAROUND])
        list_add(row->notes, "changed for an old qemu");
    if (result->is_traced)
        list_add(row->notes, "traced");
    if (result->was_busy && !measurement_digest_is_empty(row->newest))
        list_add(row->notes, "busy machine");
}

static void note_differences(List *notes, const Digest *ours, const Digest *theirs)
{
    if (same_cell(ours, theirs, CELL_ARTIFACT_HASH))
        list_add(notes, "same artifact");
    if (cells_differ(ours, theirs, CELL_MODEL_HASH))
        list_add(notes, "another model file");
    if (cells_differ(ours, theirs, CELL_RUNTIME_HASH))
        list_add(notes, "another run-time");
    if (cells_differ(ours, theirs, CELL_HARDWARE_HASH))
        list_add(notes, "another build of the hardware");
    if (cells_differ(ours, theirs, CELL_PROFILED))
        list_add(notes, "only one was profiled");
    if (*ours->cell[CELL_TARGET] && !same_cell(ours, theirs, CELL_TARGET))
        list_addf(notes, "target %s", ours->cell[CELL_TARGET]);
}

static void compare_with(Row *row, const Row *baseline)
{
    const Digest *ours = row->newest->result;
    const Digest *theirs = baseline->newest->result;
    if (!baseline->is_comparable) {
        list_add(row->notes, "the baseline failed");
        return;
    }
    if (row != baseline && is_rerun(ours, theirs)) {
        list_add(row->notes, "same artifact, run in the same way");
        return;
    }
    row->speedup = MIN(baseline->summary.mean / row->summary.mean, G_MAXFLOAT);
    if (row == baseline)
        return;
    bool lacks_shapes = ours->lacks_shapes || theirs->lacks_shapes;
    if (lacks_shapes)
        list_add(row->notes, "shapes unknown");
    row->is_doubtful = lacks_shapes || ours->was_busy || theirs->was_busy;
    bool are_exact = is_exact(row->newest) && is_exact(baseline->newest);
    row->significance =
        are_exact ? BEYOND_NOISE : estimates_differ(row->estimate, baseline->estimate);
    if (are_exact && row->summary.mean == baseline->summary.mean)
        list_add(row->notes, "same count");
    if (row->significance != BEYOND_NOISE)
        list_add(row->notes, row->significance == WITHIN_NOISE ? "within noise" : "noise unknown");
    note_differences(row->notes, ours, theirs);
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
    row->summary = summary_in(row->newest);
    row->estimate = row_estimate(row->newest, row->measurements.tail);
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
    row->is_baseline = row == baseline && row->is_comparable;
    if (row->is_baseline)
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
    table->has_chosen_baseline = table->baseline && find_first_named(table->rows, baselines);
    FOR_EACH (Row, row, table->rows)
        judge_row(row, table->baseline);
    g_ptr_array_sort_with_data(table->rows, compare_rows, (void *)table->baseline);
}

static bool any_is_named(const ResultIndex *index, const char *name)
{
    FOR_EACH (const Digest, result, index->results)
        if (fit_of(result, name) != NO_FIT)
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

bool table_counts_instructions(const Table *table)
{
    return streq(table_sample(table)->cell[MEASUREMENT_UNIT], UNIT_INSTRUCTIONS);
}

const MeasurementDigest *table_sample(const Table *table)
{
    return ((const Row *)table->rows->pdata[0])->newest;
}
