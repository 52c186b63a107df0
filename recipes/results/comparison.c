#include "recipes/results/comparison.h"

#include <math.h>

#define MOST_RERUNS 10 /* that tell how much runs of the same code scatter */

/* All the runs of one variant in one place, whatever they measured. */
struct Variant {
    const Result *newest;
    int runs, failures;
};

typedef struct {
    Comparison *comparison;
    Words baselines;
    GHashTable *tables, *rows; /* by key */
    GString *key;
} Grouper;

static const ResultCell place_cells[] = {R_MODEL, R_BACKEND, R_HARDWARE, R_CPU, R_TRACED};

static void row_free(void *data)
{
    Row *row = data;
    g_ptr_array_unref(row->measures);
    g_ptr_array_unref(row->notes);
    g_free(row);
}

static void table_free(void *data)
{
    Table *table = data;
    g_ptr_array_unref(table->rows);
    g_free(table);
}

static void key_add(GString *key, const char *part)
{
    g_string_append_c(g_string_append(key, part), '\t');
}

static void key_begin(GString *key, const Result *result)
{
    g_string_truncate(key, 0);
    for (size_t i = 0; i < G_N_ELEMENTS(place_cells); i++)
        key_add(key, result->cell[place_cells[i]]);
}

/* A job that is a baseline keeps a row of its own, so that its variant can be compared with it. */
static void key_add_variant(Grouper *grouper, const Result *result)
{
    key_add(grouper->key, result->cell[R_VARIANT]);
    key_add(grouper->key, result->cell[R_TARGET]);
    if (g_strv_contains(grouper->baselines, result->cell[R_JOB]))
        key_add(grouper->key, result->cell[R_JOB]);
}

static void *find_or_make(GHashTable *table, const GString *key, size_t size)
{
    void *found = g_hash_table_lookup(table, key->str);
    if (!found)
        g_hash_table_insert(table, g_strdup(key->str), found = g_malloc0(size));
    return found;
}

static void add_measure(Grouper *grouper, const Measure *measure, const Variant *variant)
{
    key_begin(grouper->key, measure->result);
    key_add(grouper->key, measure_is_empty(measure) ? "" : "timed");
    key_add(grouper->key, measure->cell[M_NAME]);
    key_add(grouper->key, measure->cell[M_UNIT]);
    Table *table = find_or_make(grouper->tables, grouper->key, sizeof(Table));
    key_add_variant(grouper, measure->result);
    Row *row = find_or_make(grouper->rows, grouper->key, sizeof(Row));
    if (!table->rows) {
        table->rows = g_ptr_array_new_with_free_func(row_free);
        g_ptr_array_add(grouper->comparison->tables, table);
    }
    if (!row->measures) {
        *row = (Row){.measures = g_ptr_array_new(), .variant = variant, .notes = list_new()};
        g_ptr_array_add(table->rows, row);
    }
    row->newest = measure;
    g_ptr_array_add(row->measures, (void *)measure);
}

static void add_result(Grouper *grouper, const Result *result)
{
    key_begin(grouper->key, result);
    key_add_variant(grouper, result);
    Variant *variant = find_or_make(grouper->comparison->variants, grouper->key, sizeof(Variant));
    *variant = (Variant){result, variant->runs + 1, variant->failures + result_has_failed(result)};
    for (size_t i = 0; i < result->count; i++)
        add_measure(grouper, &result->measures[i], variant);
}

static bool same_cell(const Result *a, const Result *b, ResultCell cell)
{
    return *a->cell[cell] && streq(a->cell[cell], b->cell[cell]);
}

/* Of the newest measure, in the light of the recent runs of the same artifact. */
static Estimate estimate_row(const Row *row)
{
    double means[MOST_RERUNS];
    size_t count = 0;
    for (guint i = row->measures->len; i-- && row->measures->len - i <= MOST_RERUNS;) {
        const Measure *rerun = row->measures->pdata[i];
        if (same_cell(rerun->result, row->newest->result, R_ARTIFACT_HASH) &&
            !result_has_failed(rerun->result))
            means[count++] = g_ascii_strtod(rerun->cell[M_MEAN], NULL);
    }
    return estimate_of(row->summary, summary_of(means, count));
}

/* Less is better in these units. Of others, we cannot know. */
static bool is_comparable(const Row *row)
{
    return row->summary.mean > 0 && !result_has_failed(row->newest->result) &&
           !result_has_failed(row->variant->newest) &&
           g_strv_contains(WORDS("ns", "cycles"), row->newest->cell[M_UNIT]);
}

static bool is_named(const Result *result, const char *name, bool exactly)
{
    if (streq(result->cell[R_JOB], name))
        return true;
    return exactly ? streq(result->cell[R_VARIANT], name)
                   : !g_ascii_strcasecmp(result->cell[R_VARIANT], name) ||
                         !g_ascii_strcasecmp(result->cell[R_HW], name) ||
                         !g_ascii_strcasecmp(result->cell[R_LABEL], name);
}

static const Row *find_named(const Table *table, Words names, bool must_compare)
{
    FOR_EACH_WORD (name, names)
        for (int exactly = 1; exactly >= 0; exactly--)
            FOR_EACH (const Row, row, table->rows)
                if (is_named(row->newest->result, name, exactly) &&
                    (!must_compare || row->is_comparable))
                    return row;
    return NULL;
}

/* One that the user chose stays the baseline even if it failed: another would mislead. */
static const Row *choose_baseline(const Table *table, Words asked)
{
    const Row *chosen = find_named(table, asked, false);
    if (chosen || (chosen = find_named(table, WORDS("baseline", "scalar", "default", "RVV"), true)))
        return chosen;
    FOR_EACH (const Row, row, table->rows)
        if (row->is_comparable)
            return row;
    return NULL;
}

static void note_doubts(Row *row)
{
    const Variant *variant = row->variant;
    if (variant->newest != row->newest->result && result_has_failed(variant->newest))
        list_addf(row->notes, "since then job %s: %s", variant->newest->cell[R_JOB],
                  variant->newest->cell[R_VERDICT]);
    else if (variant->failures > result_has_failed(variant->newest))
        list_addf(row->notes, "%d of %d runs failed", variant->failures, variant->runs);
    if (streq(row->newest->result->cell[R_ACCEPTED], "true"))
        list_addf(row->notes, "%s, but accepted", row->newest->result->cell[R_VERDICT]);
    if (streq(row->newest->result->cell[R_TRACED], "true"))
        list_add(row->notes, "traced");
    if (streq(row->newest->result->cell[R_BUSY], "true") && !measure_is_empty(row->newest))
        list_add(row->notes, "busy machine");
}

static void compare_with(Row *row, const Row *baseline)
{
    const Result *ours = row->newest->result, *theirs = baseline->newest->result;
    if (!baseline->is_comparable) {
        list_add(row->notes, "the baseline failed");
        return;
    }
    row->speedup = MIN(baseline->summary.mean / row->summary.mean, G_MAXFLOAT);
    if (row == baseline)
        return;
    row->noise = estimates_differ(row->estimate, baseline->estimate);
    if (row->noise != BEYOND_NOISE)
        list_add(row->notes, row->noise == WITHIN_NOISE ? "within noise" : "noise unknown");
    if (same_cell(ours, theirs, R_ARTIFACT_HASH))
        list_add(row->notes, "same artifact");
    if (*ours->cell[R_MODEL_HASH] && *theirs->cell[R_MODEL_HASH] &&
        !same_cell(ours, theirs, R_MODEL_HASH))
        list_add(row->notes, "another model file");
    if (*ours->cell[R_TARGET] && !same_cell(ours, theirs, R_TARGET))
        list_addf(row->notes, "target %s", ours->cell[R_TARGET]);
}

static int compare_rows(const void *left, const void *right, void *baseline)
{
    const Row *a = *(const Row *const *)left, *b = *(const Row *const *)right;
    int order = (b == baseline) - (a == baseline);
    order = order ? order : b->is_comparable - a->is_comparable;
    return order ? order
                 : (a->summary.mean > b->summary.mean) - (a->summary.mean < b->summary.mean);
}

static void judge(Table *table, Words baselines)
{
    double least = INFINITY;
    FOR_EACH (Row, row, table->rows) {
        row->summary = measure_summary(row->newest);
        row->estimate = estimate_row(row);
        row->is_comparable = is_comparable(row);
        least = MIN(least, row->summary.mean);
    }
    table->scale = scale_for(least, table_sample(table)->cell[M_UNIT]);
    if (!measure_is_empty(table_sample(table)))
        table->baseline = choose_baseline(table, baselines);
    FOR_EACH (Row, row, table->rows) {
        if (row == table->baseline)
            list_add(row->notes, "baseline");
        if (table->baseline && row->is_comparable)
            compare_with(row, table->baseline);
        note_doubts(row);
    }
    g_ptr_array_sort_with_data(table->rows, compare_rows, (void *)table->baseline);
}

/* A run without timings is shown until the next run of its variant. */
static void drop_superseded(GPtrArray *tables)
{
    for (guint t = tables->len; t--;) {
        GPtrArray *rows = ((Table *)tables->pdata[t])->rows;
        for (guint r = rows->len; r--;) {
            const Row *row = rows->pdata[r];
            if (measure_is_empty(row->newest) && row->newest->result != row->variant->newest)
                g_ptr_array_remove_index(rows, r);
        }
        if (!rows->len)
            g_ptr_array_remove_index(tables, t);
    }
}

static int compare_tables(const void *left, const void *right)
{
    const Measure *a = table_sample(*(const Table *const *)left),
                  *b = table_sample(*(const Table *const *)right);
    int order = 0;
    for (size_t i = 0; !order && i < G_N_ELEMENTS(place_cells); i++)
        order = strverscmp(a->result->cell[place_cells[i]], b->result->cell[place_cells[i]]);
    return order ? order : measure_is_empty(a) - measure_is_empty(b);
}

static bool any_is_named(const History *history, const char *name)
{
    FOR_EACH (const Result, result, history->results)
        if (is_named(result, name, false))
            return true;
    return false;
}

static GHashTable *keyed_table(GDestroyNotify destroy)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, destroy);
}

Comparison *comparison_new(const History *history, Words baselines)
{
    Comparison *comparison = g_new(Comparison, 1);
    *comparison =
        (Comparison){g_ptr_array_new_with_free_func(table_free), list_new(), keyed_table(g_free)};
    g_autoptr(GHashTable) tables = keyed_table(NULL);
    g_autoptr(GHashTable) rows = keyed_table(NULL);
    g_autoptr(GString) key = g_string_new(NULL);
    Grouper grouper = {comparison, baselines, tables, rows, key};
    FOR_EACH (const Result, result, history->results)
        add_result(&grouper, result);
    drop_superseded(comparison->tables);
    FOR_EACH (Table, table, comparison->tables)
        judge(table, baselines);
    g_ptr_array_sort(comparison->tables, compare_tables);
    FOR_EACH_WORD (name, baselines)
        if (!any_is_named(history, name))
            list_add(comparison->unmatched, name);
    return comparison;
}

void comparison_free(Comparison *comparison)
{
    g_ptr_array_unref(comparison->tables);
    g_ptr_array_unref(comparison->unmatched);
    g_hash_table_unref(comparison->variants);
    g_free(comparison);
}

const Measure *table_sample(const Table *table)
{
    return ((const Row *)table->rows->pdata[0])->newest;
}
