#include "recipes/results/comparison.h"

#include <math.h>
#include <stddef.h>

#define MOST_RERUNS 10 /* that tell how much runs of the same code scatter */
#define PLACE_CELLS G_N_ELEMENTS(place_cells)

static const DigestCell place_cells[] = {R_MODEL, R_BACKEND, R_HARDWARE, R_CPU, R_TRACED};

/* What a group's results share: the groups that it is in, and some cells. */
typedef struct {
    const void *within[2];
    const char *cells[PLACE_CELLS + 1];
} Key;

typedef struct {
    Key key;
    max_align_t value[];
} Group;

typedef struct {
    Comparison *comparison;
    Words baselines;
    GHashTable *places, *variants, *tables, *rows; /* of Group */
} Grouper;

static guint hash_key(const void *data)
{
    const Key *key = data;
    guint hash = g_direct_hash(key->within[0]) * 31 + g_direct_hash(key->within[1]);
    FOR_EACH_WORD (cell, key->cells)
        hash = hash * 31 + g_str_hash(cell);
    return hash;
}

static gboolean same_key(const void *left, const void *right)
{
    const Key *a = left, *b = right;
    return a->within[0] == b->within[0] && a->within[1] == b->within[1] &&
           g_strv_equal(a->cells, b->cells);
}

static void *find_or_make(const Grouper *grouper, GHashTable *groups, const Key *key, size_t size)
{
    Group *group = g_hash_table_lookup(groups, key);
    if (!group) {
        group = g_malloc0(sizeof(Group) + size);
        group->key = *key;
        g_hash_table_add(groups, group);
        g_ptr_array_add(grouper->comparison->groups, group);
    }
    return group->value;
}

static void row_clear(void *data)
{
    Row *row = data;
    g_queue_clear(&row->measures);
    g_ptr_array_unref(row->notes);
}

static void table_clear(void *table)
{
    g_ptr_array_unref(((Table *)table)->rows);
}

static void add_measure(const Grouper *grouper, const void *place, const Variant *variant,
                        const MeasurementDigest *measure)
{
    Key key = {
        {place},
        {measure->cell[M_NAME], measure->cell[M_UNIT], measure_is_empty(measure) ? NULL : "timed"}};
    Table *table = find_or_make(grouper, grouper->tables, &key, sizeof(Table));
    Row *row = find_or_make(grouper, grouper->rows, &(Key){{table, variant}}, sizeof(Row));
    if (!table->rows) {
        table->rows = g_ptr_array_new_with_free_func(row_clear);
        g_ptr_array_add(grouper->comparison->tables, table);
    }
    if (!row->variant) {
        *row = (Row){.variant = variant, .notes = list_new()};
        g_ptr_array_add(table->rows, row);
        grouper->comparison->row_count++;
    }
    row->newest = measure;
    g_queue_push_tail(&row->measures, (void *)measure);
}

/* A job that is a baseline keeps a row of its own, so that its variant can be compared with it. */
static void add_result(const Grouper *grouper, const Digest *result)
{
    const char *const *cell = result->cell;
    Key key = {0};
    for (size_t i = 0; i < PLACE_CELLS; i++)
        key.cells[i] = cell[place_cells[i]];
    const void *place = find_or_make(grouper, grouper->places, &key, 0);
    key = (Key){{place},
                {cell[R_VARIANT], cell[R_TARGET],
                 g_strv_contains(grouper->baselines, cell[R_JOB]) ? cell[R_JOB] : NULL}};
    Variant *variant = find_or_make(grouper, grouper->variants, &key, sizeof(Variant));
    *variant = (Variant){result, variant->runs + 1, variant->failures + result->has_failed};
    for (size_t i = 0; i < result->count; i++)
        add_measure(grouper, place, variant, &result->measures[i]);
}

static void group(Comparison *comparison, const ResultIndex *index, Words baselines)
{
    g_autoptr(GHashTable) places = g_hash_table_new(hash_key, same_key);
    g_autoptr(GHashTable) variants = g_hash_table_new(hash_key, same_key);
    g_autoptr(GHashTable) tables = g_hash_table_new(hash_key, same_key);
    g_autoptr(GHashTable) rows = g_hash_table_new(hash_key, same_key);
    Grouper grouper = {comparison, baselines, places, variants, tables, rows};
    FOR_EACH (const Digest, result, index->results)
        add_result(&grouper, result);
}

static bool same_cell(const Digest *a, const Digest *b, DigestCell cell)
{
    return *a->cell[cell] && streq(a->cell[cell], b->cell[cell]);
}

/* Only where both are known. */
static bool cells_differ(const Digest *a, const Digest *b, DigestCell cell)
{
    return *a->cell[cell] && *b->cell[cell] && !streq(a->cell[cell], b->cell[cell]);
}

/* Of the newest measure, in the light of the recent runs of the same code. */
static Estimate estimate_row(const Row *row)
{
    double means[MOST_RERUNS];
    size_t count = 0, left = row->measures.length > 1 ? MOST_RERUNS : 0;
    for (const GList *at = row->measures.tail; at && left--; at = at->prev) {
        const Digest *rerun = ((const MeasurementDigest *)at->data)->result;
        if (same_cell(rerun, row->newest->result, R_ARTIFACT_HASH) && !rerun->has_failed &&
            !cells_differ(rerun, row->newest->result, R_RUNTIME_HASH) &&
            !cells_differ(rerun, row->newest->result, R_HARDWARE_HASH))
            means[count++] = measure_number(at->data, M_MEAN);
    }
    return estimate_of(row->summary, summary_of(means, count));
}

/* An unchecked run passes, even of code whose last check failed. Gives that check's result. */
static const Digest *find_wrong_outputs(const Row *row)
{
    const Digest *newest = row->newest->result;
    for (const GList *at = row->measures.tail; at; at = at->prev) {
        const Digest *run = ((const MeasurementDigest *)at->data)->result;
        if (*run->cell[R_CHECK] && same_cell(run, newest, R_ARTIFACT_HASH))
            return run != newest && streq(run->cell[R_CHECK], "wrong") ? run : NULL;
    }
    return NULL;
}

/* Less is better in these units. Of others, we cannot know. */
static bool is_comparable(const Row *row)
{
    return row->summary.mean > 0 && !row->newest->result->has_failed &&
           !row->variant->newest->has_failed && !find_wrong_outputs(row) &&
           g_strv_contains(WORDS("ns", "cycles"), row->newest->cell[M_UNIT]);
}

static bool is_named(const Digest *result, const char *name, bool exactly)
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
    const Digest *wrong = find_wrong_outputs(row);
    if (variant->newest != row->newest->result && variant->newest->has_failed)
        list_addf(row->notes, "since then job %s: %s", variant->newest->cell[R_JOB],
                  variant->newest->cell[R_VERDICT]);
    else if (wrong)
        list_addf(row->notes, "wrong outputs in job %s", wrong->cell[R_JOB]);
    else if (variant->failures > variant->newest->has_failed)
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
    const Digest *ours = row->newest->result, *theirs = baseline->newest->result;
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
    if (cells_differ(ours, theirs, R_MODEL_HASH))
        list_add(row->notes, "another model file");
    if (cells_differ(ours, theirs, R_RUNTIME_HASH))
        list_add(row->notes, "another run-time");
    if (cells_differ(ours, theirs, R_HARDWARE_HASH))
        list_add(row->notes, "another build of the hardware");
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
        row->summary =
            (Summary){measure_number(row->newest, M_COUNT), measure_number(row->newest, M_MEAN),
                      measure_number(row->newest, M_STDEV)};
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
    const MeasurementDigest *a = table_sample(*(const Table *const *)left),
                            *b = table_sample(*(const Table *const *)right);
    int order = 0;
    for (size_t i = 0; !order && i < PLACE_CELLS; i++)
        order = strverscmp(a->result->cell[place_cells[i]], b->result->cell[place_cells[i]]);
    return order ? order : measure_is_empty(a) - measure_is_empty(b);
}

static bool any_is_named(const ResultIndex *index, const char *name)
{
    FOR_EACH (const Digest, result, index->results)
        if (is_named(result, name, false))
            return true;
    return false;
}

Comparison *comparison_new(const ResultIndex *index, Words baselines)
{
    Comparison *comparison = g_new(Comparison, 1);
    *comparison = (Comparison){g_ptr_array_new_with_free_func(table_clear), list_new(),
                               .groups = g_ptr_array_new_with_free_func(g_free)};
    group(comparison, index, baselines);
    drop_superseded(comparison->tables);
    FOR_EACH (Table, table, comparison->tables)
        judge(table, baselines);
    g_ptr_array_sort(comparison->tables, compare_tables);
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
