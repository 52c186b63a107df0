#include "recipes/results/tables.h"

#include "core/base/text.h"

#include <math.h>

#define NOTHING_YET "# no results; measure a model with `run BACKEND MODEL`\n"
#define TO_THE_SECOND 19 /* characters of a time */

static void add_row(List *rows, Words cells)
{
    GString *row = g_string_sized_new(200);
    FOR_EACH_WORD (cell, cells) {
        if (row->len)
            g_string_append_c(row, '\t');
        g_string_append(row, *cell ? cell : "-");
    }
    g_ptr_array_add(rows, g_string_free(row, FALSE));
}

static void append_table(GString *out, const List *rows, const List *warnings)
{
    text_table(out, rows);
    if (rows->len == 1)
        g_string_append(out, NOTHING_YET);
    FOR_EACH (const char, warning, warnings)
        text_pair(out, "#", warning);
}

static char *show_mean(const MeasurementDigest *measurement, Scale scale, double mean)
{
    return measurement_digest_is_empty(measurement) ? g_strdup("") : scale_show(scale, mean);
}

static void list_measurement(List *rows, const MeasurementDigest *measurement)
{
    const char *const *cell = measurement->result->cell;
    double mean = measurement_digest_number(measurement, MEASUREMENT_MEAN);
    Scale scale = scale_for(mean, measurement->cell[MEASUREMENT_UNIT]);
    g_autofree char *shown = show_mean(measurement, scale, mean);
    g_autofree char *time = g_strdup_printf("%.*sZ", TO_THE_SECOND, cell[CELL_TIME]);
    add_row(rows,
            WORDS(cell[CELL_JOB], time, cell[CELL_MODEL], cell[CELL_VARIANT], cell[CELL_BACKEND],
                  cell[CELL_HARDWARE], measurement->cell[MEASUREMENT_NAME], shown, scale.unit,
                  cell[CELL_VERDICT], measurement->result->is_traced ? "yes" : "no"));
}

void tables_list(GString *out, const ResultIndex *index)
{
    g_autoptr(List) rows = list_new();
    add_row(rows, WORDS("job", "time", "model", "variant", "backend", "hardware", "measurement",
                        "mean", "unit", "verdict", "traced"));
    FOR_EACH (const Digest, result, index->results)
        for (size_t i = 0; i < result->measurement_count; i++)
            list_measurement(rows, &result->measurements[i]);
    append_table(out, rows, index->problems);
}

static char *show_spread(Summary summary)
{
    if (summary.count < 2 || !summary.mean)
        return g_strdup("");
    return g_strdup_printf("%.1f%%", 100 * summary.stdev / fabs(summary.mean));
}

static char *show_speedup(const Row *row)
{
    if (!row->speedup)
        return g_strdup("");
    const char *doubt = row->significance == WITHIN_NOISE ? "~" : "";
    int decimals = row->speedup < 0.1 ? 4 : 2;
    return g_strdup_printf("%s%.*fx", doubt, decimals, row->speedup);
}

static void add_compared_row(List *rows, const Table *table, const Row *row)
{
    const char *const *cell = row->newest->result->cell;
    g_autofree char *mean = show_mean(row->newest, table->scale, row->summary.mean);
    g_autofree char *spread = show_spread(row->summary);
    g_autofree char *speedup = show_speedup(row);
    g_autofree char *notes = list_join(row->notes, "; ");
    add_row(rows,
            WORDS(cell[CELL_MODEL], cell[CELL_VARIANT], cell[CELL_BACKEND], cell[CELL_HARDWARE],
                  row->newest->cell[MEASUREMENT_NAME], mean, table->scale.unit, spread, speedup,
                  cell[CELL_VERDICT], cell[CELL_JOB], notes));
}

List *tables_warnings(const ResultIndex *index, const Comparison *comparison)
{
    List *warnings = list_of(list_words(index->problems));
    FOR_EACH (const char, name, comparison->unmatched)
        list_addf(warnings, "no result has the baseline '%s'", name);
    return warnings;
}

void tables_compare(GString *out, const ResultIndex *index, const Comparison *comparison)
{
    g_autoptr(List) rows = list_new();
    add_row(rows, WORDS("model", "variant", "backend", "hardware", "measurement", "mean", "unit",
                        "spread", "speedup", "verdict", "job", "notes"));
    FOR_EACH (const Table, table, comparison->tables) {
        if (rows->len > 1)
            list_add(rows, "");
        FOR_EACH (const Row, row, table->rows)
            add_compared_row(rows, table, row);
    }
    g_autoptr(List) warnings = tables_warnings(index, comparison);
    append_table(out, rows, warnings);
}

static bool looks_like_formula(const char *text)
{
    char first = text[strspn(text, " \"")];
    return first && strchr("=+-@", first);
}

/* A spreadsheet runs a cell that begins like a formula. Some also split rows at semicolons,
 * whatever the quotes say, so what follows one is treated like the start of a cell. */
static void append_defused(GString *out, const char *text)
{
    bool starts_cell = true;
    while (*text) {
        if (starts_cell && looks_like_formula(text))
            g_string_append_c(out, '\'');
        size_t plain = strcspn(text, "\";");
        g_string_append_len(out, text, (gssize)plain);
        char special = text[plain];
        if (!special)
            return;
        g_string_append(out, special == '"' ? "\"\"" : ";");
        starts_cell = special == ';';
        text += plain + 1;
    }
}

static void append_text_cells(GString *out, const char *const *cells, int from, int to)
{
    for (int cell = from; cell < to; cell++) {
        bool needs_quotes = strpbrk(cells[cell], "\",;") != NULL;
        if (needs_quotes)
            g_string_append_c(out, '"');
        append_defused(out, cells[cell]);
        if (needs_quotes)
            g_string_append_c(out, '"');
        g_string_append_c(out, ',');
    }
}

/* The columns say what was run, what was measured, and then what produced it. */
static void append_csv_row(GString *out, const char *const *result, const char *const *measurement)
{
    append_text_cells(out, result, CELL_JOB, CELL_TRACED);
    append_text_cells(out, measurement, MEASUREMENT_NAME, MEASUREMENT_MEAN);
    for (int number = MEASUREMENT_MEAN; number < MEASUREMENT_CELLS; number++) {
        g_string_append(out, measurement[number]);
        g_string_append_c(out, ',');
    }
    append_text_cells(out, result, CELL_TRACED, CELL_DISPATCHES);
    out->str[out->len - 1] = '\n'; /* instead of the last comma */
}

void tables_csv(GString *out, const ResultIndex *index)
{
    append_csv_row(out, digest_keys, measurement_digest_keys);
    FOR_EACH (const Digest, result, index->results)
        for (size_t i = 0; i < result->measurement_count; i++)
            append_csv_row(out, result->cell, result->measurements[i].cell);
}
