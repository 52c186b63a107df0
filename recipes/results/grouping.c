/* A setup is one model on one piece of hardware, traced or not, by the player or not, whole or in
 * one part, and with one processor word. For each shape of inputs, it has
 * variants, and a table for each thing that was measured. A row is one variant in one table.
 *
 * A result without shapes goes with those that have them if they all have the same. Otherwise it
 * is sure to differ from some, so it stays among its own kind. */
#include "recipes/results/grouping.h"

#include <stddef.h>

#define SETUP_CELLS G_N_ELEMENTS(setup_cells)

static const DigestCell setup_cells[] = {CELL_MODEL,         CELL_BACKEND,   CELL_HARDWARE,
                                         CELL_CPU,           CELL_BY_PLAYER, CELL_PROCESSOR_WORD,
                                         CELL_ONLY_DISPATCH, CELL_TRACED};

/* What the results of a group share: the groups that it is within, and some cells. */
typedef struct {
    const void *within[2];
    const char *cells[SETUP_CELLS + 1]; /* ends with NULL */
} Key;

typedef struct {
    Key key;
    max_align_t value[]; /* of the type that Grouper names; a setup has only its address */
} Group;

/* The shapes that a setup has been run on. */
typedef struct {
    const char *dimensions; /* NULL if no result has any */
    bool are_several;
} KnownShapes;

/* Each hash table holds Groups, whose values have the type of its name. */
typedef struct {
    Comparison *comparison;
    Words baselines;
    GHashTable *setups, *known_shapes, *variants, *tables, *rows, *artifacts;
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

/* Gives the value of the group with that key. A new one is `size` bytes of zeros. */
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

static const void *setup_for(const Grouper *grouper, const Digest *result)
{
    Key key = {0};
    for (size_t i = 0; i < SETUP_CELLS; i++)
        key.cells[i] = result->cell[setup_cells[i]];
    return find_or_make(grouper, grouper->setups, &key, 0);
}

/* The functions of a model differ in their inputs, so each has its own. The function "" stands for
 * them all, since a run without timings does not name one. */
static KnownShapes *known_shapes_for(const Grouper *grouper, const void *setup,
                                     const char *function)
{
    Key key = {.within = {setup}, .cells = {function}};
    return find_or_make(grouper, grouper->known_shapes, &key, sizeof(KnownShapes));
}

static const char *function_of(const Digest *result)
{
    return result->measurements[0].cell[MEASUREMENT_NAME];
}

static void learn_shapes(const Grouper *grouper, const Digest *result)
{
    const char *dimensions = result->cell[CELL_DIMENSIONS];
    if (!*dimensions)
        return;
    const void *setup = setup_for(grouper, result);
    FOR_EACH_WORD (function, WORDS("", function_of(result))) {
        KnownShapes *known = known_shapes_for(grouper, setup, function);
        if (known->dimensions && !streq(known->dimensions, dimensions))
            known->are_several = true;
        known->dimensions = dimensions;
    }
}

static const char *dimensions_for(const Grouper *grouper, const void *setup, const Digest *result)
{
    if (*result->cell[CELL_DIMENSIONS])
        return result->cell[CELL_DIMENSIONS];
    const KnownShapes *known = known_shapes_for(grouper, setup, function_of(result));
    return known->dimensions && !known->are_several ? known->dimensions : "";
}

/* A job that is a baseline counts as a variant by itself, so that its own variant can be compared
 * with it. */
static Variant *variant_for(const Grouper *grouper, const void *setup, const char *dimensions,
                            const Digest *result)
{
    const char *const *cell = result->cell;
    Key key = {.within = {setup}, .cells = {dimensions, cell[CELL_VARIANT], cell[CELL_TARGET]}};
    if (g_strv_contains(grouper->baselines, cell[CELL_JOB]))
        key.cells[3] = cell[CELL_JOB];
    return find_or_make(grouper, grouper->variants, &key, sizeof(Variant));
}

static void row_clear(void *data)
{
    Row *row = data;
    g_queue_clear(&row->measurements);
    g_ptr_array_unref(row->notes);
}

static Table *table_for(const Grouper *grouper, const void *setup, const char *dimensions,
                        const MeasurementDigest *measurement)
{
    const char *const *cell = measurement->cell;
    const char *kind = measurement_digest_is_empty(measurement) ? "untimed" : "timed";
    Key key = {
        .within = {setup},
        .cells = {dimensions, cell[MEASUREMENT_NAME], cell[MEASUREMENT_UNIT], kind},
    };
    Table *table = find_or_make(grouper, grouper->tables, &key, sizeof(Table));
    if (!table->rows) {
        table->dimensions = dimensions;
        table->rows = g_ptr_array_new_with_free_func(row_clear);
        g_ptr_array_add(grouper->comparison->tables, table);
    }
    return table;
}

static Row *row_for(const Grouper *grouper, const Table *table, const Variant *variant)
{
    Key key = {.within = {table, variant}};
    Row *row = find_or_make(grouper, grouper->rows, &key, sizeof(Row));
    if (!row->variant) {
        *row = (Row){.variant = variant, .notes = list_new()};
        g_ptr_array_add(table->rows, row);
        grouper->comparison->row_count++;
    }
    return row;
}

/* A check that shares the compiler passes what that miscompiles, so it overrules no other. */
static const Artifact *add_to_artifact(const Grouper *grouper, const Table *table,
                                       const Digest *result)
{
    if (!*result->cell[CELL_ARTIFACT_HASH])
        return NULL;
    Key key = {.within = {table}, .cells = {result->cell[CELL_ARTIFACT_HASH]}};
    Artifact *artifact = find_or_make(grouper, grouper->artifacts, &key, sizeof(Artifact));
    bool had_independent_check = artifact->check && artifact->check->has_independent_check;
    if (result->has_independent_check || (result->was_checked && !had_independent_check))
        artifact->check = result;
    return artifact;
}

static void add_result(const Grouper *grouper, const Digest *result)
{
    const void *setup = setup_for(grouper, result);
    const char *dimensions = dimensions_for(grouper, setup, result);
    Variant *variant = variant_for(grouper, setup, dimensions, result);
    variant->newest = result;
    variant->runs++;
    variant->failures += result->has_failed;
    variant->failures_since = result->has_failed ? variant->failures_since + 1 : 0;
    if (!result->has_failed)
        variant->last_good = result;
    for (size_t i = 0; i < result->measurement_count; i++) {
        const MeasurementDigest *measurement = &result->measurements[i];
        const Table *table = table_for(grouper, setup, dimensions, measurement);
        Row *row = row_for(grouper, table, variant);
        row->newest = measurement;
        row->artifact = add_to_artifact(grouper, table, result);
        g_queue_push_tail(&row->measurements, (void *)measurement);
    }
}

/* A run without timings is shown only until the next run of its variant. */
static void drop_superseded(GPtrArray *tables)
{
    for (guint t = tables->len; t--;) {
        GPtrArray *rows = ((Table *)tables->pdata[t])->rows;
        for (guint r = rows->len; r--;) {
            const Row *row = rows->pdata[r];
            if (measurement_digest_is_empty(row->newest) &&
                row->newest->result != row->variant->newest)
                g_ptr_array_remove_index(rows, r);
        }
        if (!rows->len)
            g_ptr_array_remove_index(tables, t);
    }
}

void grouping_fill(Comparison *comparison, const ResultIndex *index, Words baselines)
{
    g_autoptr(GHashTable) setups = g_hash_table_new(hash_key, same_key);
    g_autoptr(GHashTable) known_shapes = g_hash_table_new(hash_key, same_key);
    g_autoptr(GHashTable) variants = g_hash_table_new(hash_key, same_key);
    g_autoptr(GHashTable) tables = g_hash_table_new(hash_key, same_key);
    g_autoptr(GHashTable) rows = g_hash_table_new(hash_key, same_key);
    g_autoptr(GHashTable) artifacts = g_hash_table_new(hash_key, same_key);
    Grouper grouper = {
        .comparison = comparison,
        .baselines = baselines,
        .setups = setups,
        .known_shapes = known_shapes,
        .variants = variants,
        .tables = tables,
        .rows = rows,
        .artifacts = artifacts,
    };
    FOR_EACH (const Digest, result, index->results)
        learn_shapes(&grouper, result);
    FOR_EACH (const Digest, result, index->results)
        add_result(&grouper, result);
    drop_superseded(comparison->tables);
}

int grouping_compare_setups(const Table *first, const Table *second)
{
    const MeasurementDigest *a = table_sample(first);
    const MeasurementDigest *b = table_sample(second);
    for (size_t i = 0; i < SETUP_CELLS; i++) {
        int order = strverscmp(a->result->cell[setup_cells[i]], b->result->cell[setup_cells[i]]);
        if (order)
            return order;
    }
    return strverscmp(first->dimensions, second->dimensions);
}

int grouping_compare_tables(const void *left, const void *right)
{
    const Table *first = *(const Table *const *)left;
    const Table *second = *(const Table *const *)right;
    int order = grouping_compare_setups(first, second);
    if (order)
        return order;
    return measurement_digest_is_empty(table_sample(first)) -
           measurement_digest_is_empty(table_sample(second));
}
