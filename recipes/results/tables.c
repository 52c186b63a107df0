#include "recipes/results/tables.h"

#include "core/base/text.h"

#include <math.h>

#define NOTHING_YET "# no results; measure a model with `run BACKEND MODEL`\n"
#define TO_THE_SECOND 19 /* characters of a time */

static const char *or_dash(const char *text)
{
    return text && *text ? text : "-";
}

static void add_row(List *rows, Words cells)
{
    GString *row = g_string_sized_new(200);
    FOR_EACH_WORD (cell, cells)
        g_string_append(row->len ? g_string_append_c(row, '\t') : row, or_dash(cell));
    g_ptr_array_add(rows, g_string_free(row, FALSE));
}

static void finish(GString *out, const List *rows, const List *warnings)
{
    text_table(out, rows);
    if (rows->len == 1)
        g_string_append(out, NOTHING_YET);
    FOR_EACH (const char, warning, warnings)
        text_pair(out, "#", warning);
}

static char *show_mean(const MeasurementDigest *measure, Scale scale, double mean)
{
    return measure_is_empty(measure) ? g_strdup("") : scale_show(scale, mean);
}

static void list_measure(List *rows, const MeasurementDigest *measure)
{
    const char *const *cell = measure->result->cell;
    double mean = measure_number(measure, M_MEAN);
    Scale scale = scale_for(mean, measure->cell[M_UNIT]);
    g_autofree char *shown = show_mean(measure, scale, mean);
    g_autofree char *time = g_strdup_printf("%.*sZ", TO_THE_SECOND, cell[R_TIME]);
    add_row(rows, WORDS(cell[R_JOB], time, cell[R_MODEL], cell[R_VARIANT], cell[R_BACKEND],
                        cell[R_HARDWARE], measure->cell[M_NAME], shown, scale.unit, cell[R_VERDICT],
                        streq(cell[R_TRACED], "true") ? "yes" : "no"));
}

void tables_list(GString *out, const ResultIndex *index)
{
    g_autoptr(List) rows = list_new();
    add_row(rows, WORDS("job", "time", "model", "variant", "backend", "hardware", "measurement",
                        "mean", "unit", "verdict", "traced"));
    FOR_EACH (const Digest, result, index->results)
        for (size_t i = 0; i < result->count; i++)
            list_measure(rows, &result->measures[i]);
    finish(out, rows, index->problems);
}

static char *show_spread(Summary summary)
{
    return summary.count > 1 && summary.mean
               ? g_strdup_printf("%.1f%%", 100 * summary.stdev / fabs(summary.mean))
               : g_strdup("");
}

static char *show_speedup(const Row *row)
{
    return row->speedup ? g_strdup_printf("%s%.*fx", row->noise == WITHIN_NOISE ? "~" : "",
                                          row->speedup < 0.1 ? 4 : 2, row->speedup)
                        : g_strdup("");
}

static void compare_row(List *rows, const Table *table, const Row *row)
{
    const char *const *cell = row->newest->result->cell;
    g_autofree char *mean = show_mean(row->newest, table->scale, row->summary.mean);
    g_autofree char *spread = show_spread(row->summary);
    g_autofree char *speedup = show_speedup(row);
    g_autofree char *notes = list_join(row->notes, "; ");
    add_row(rows, WORDS(cell[R_MODEL], cell[R_VARIANT], cell[R_BACKEND], cell[R_HARDWARE],
                        row->newest->cell[M_NAME], mean, table->scale.unit, spread, speedup,
                        cell[R_VERDICT], cell[R_JOB], notes));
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
            compare_row(rows, table, row);
    }
    g_autoptr(List) warnings = tables_warnings(index, comparison);
    finish(out, rows, warnings);
}

/* A spreadsheet runs a cell that begins like a formula. Some also split rows at semicolons,
 * whatever the quotes say, so what follows one is treated like the start of a cell. */
static void append_text_cell(GString *out, const char *text)
{
    bool quoted = strpbrk(text, "\",;");
    if (quoted)
        g_string_append_c(out, '"');
    for (bool at_start = true; *text;) {
        char first = text[strspn(text, " \"")];
        if (at_start && first && strchr("=+-@", first))
            g_string_append_c(out, '\'');
        size_t length = strcspn(text, "\";");
        length += text[length] != '\0';
        g_string_append_len(out, text, (gssize)length);
        text += length;
        at_start = text[-1] == ';';
        if (text[-1] == '"')
            g_string_append_c(out, '"');
    }
    if (quoted)
        g_string_append_c(out, '"');
}

static void append_cells(GString *out, const char *const *cells, int from, int to, bool are_text)
{
    for (int cell = from; cell < to; cell++) {
        if (are_text)
            append_text_cell(out, cells[cell]);
        else
            g_string_append(out, cells[cell]);
        g_string_append_c(out, ',');
    }
}

/* What was run, what was measured, and then what produced it. */
static void append_csv_row(GString *out, const char *const *result, const char *const *measure)
{
    append_cells(out, result, R_JOB, R_TRACED, true);
    append_cells(out, measure, M_NAME, M_MEAN, true);
    append_cells(out, measure, M_MEAN, MEASURE_CELLS, false);
    append_cells(out, result, R_TRACED, R_DISPATCHES, true);
    out->str[out->len - 1] = '\n';
}

void tables_csv(GString *out, const ResultIndex *index)
{
    append_csv_row(out, result_keys, measure_keys);
    FOR_EACH (const Digest, result, index->results)
        for (size_t i = 0; i < result->count; i++)
            append_csv_row(out, result->cell, result->measures[i].cell);
}
