#include "recipes/results/tables.h"

#include "core/base/text.h"

#include <math.h>

#define NOTHING_YET "# no results; measure a model with `run BACKEND MODEL`\n"
#define NOT_TIME \
    "instructions are not time: one may take many cycles, above all a vector instruction"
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

/* Many runs go unchecked for one reason, which is long. So each is told once, below the table. */
typedef struct {
    GHashTable *seen;
    List *lines;
} Reasons;

static void reasons_clear(Reasons *reasons)
{
    g_hash_table_unref(reasons->seen);
    g_ptr_array_unref(reasons->lines);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Reasons, reasons_clear)

static Reasons reasons_empty(void)
{
    return (Reasons){.seen = g_hash_table_new(g_str_hash, g_str_equal), .lines = list_new()};
}

/* The cell of the `check` column, which gives the number of any reason. */
static char *show_check(const Digest *result, const Reasons *reasons)
{
    const char *reason = result->cell[CELL_UNCHECKED];
    if (result->was_checked || result->is_program)
        return g_strdup(result->cell[CELL_REFERENCE]);
    if (!*reason)
        return g_strdup("unchecked");
    guint number = GPOINTER_TO_UINT(g_hash_table_lookup(reasons->seen, reason));
    if (!number) {
        number = reasons->lines->len + 1;
        g_hash_table_insert(reasons->seen, (char *)reason, GUINT_TO_POINTER(number));
        list_addf(reasons->lines, "unchecked:%u %s", number, reason);
    }
    return g_strdup_printf("unchecked:%u", number);
}

static const char *show_shapes(const Digest *result)
{
    return result->lacks_shapes ? "unknown" : result->cell[CELL_DIMENSIONS];
}

static void append_table(GString *out, const List *rows, const Reasons *reasons,
                         const List *warnings)
{
    text_table(out, rows);
    if (rows->len == 1)
        g_string_append(out, NOTHING_YET);
    FOR_EACH (const char, line, reasons->lines)
        text_pair(out, "#", line);
    FOR_EACH (const char, warning, warnings)
        text_pair(out, "#", warning);
}

static char *show_mean(const MeasurementDigest *measurement, Scale scale, double mean)
{
    return measurement_digest_is_empty(measurement) ? g_strdup("") : scale_show(scale, mean);
}

/* What keeps a result apart from others, and has no column. */
static List *setup_notes(const Digest *result)
{
    List *notes = list_new();
    if (result->is_players)
        list_add(notes, "by the player");
    if (*result->cell[CELL_PROCESSOR_WORD])
        list_addf(notes, "processor word %s", result->cell[CELL_PROCESSOR_WORD]);
    if (*result->cell[CELL_ONLY_DISPATCH])
        list_addf(notes, "only dispatch %s", result->cell[CELL_ONLY_DISPATCH]);
    return notes;
}

static void list_measurement(List *rows, const MeasurementDigest *measurement,
                             const Reasons *reasons)
{
    const Digest *result = measurement->result;
    const char *const *cell = result->cell;
    double mean = measurement_digest_number(measurement, MEASUREMENT_MEAN);
    Scale scale = scale_for(mean, measurement->cell[MEASUREMENT_UNIT]);
    g_autofree char *shown = show_mean(measurement, scale, mean);
    g_autofree char *time = g_strdup_printf("%.*sZ", TO_THE_SECOND, cell[CELL_TIME]);
    g_autofree char *check = show_check(result, reasons);
    g_autoptr(List) setup = setup_notes(result);
    g_autofree char *notes = list_join(setup, "; ");
    add_row(rows, WORDS(cell[CELL_JOB], time, cell[CELL_MODEL], cell[CELL_VARIANT],
                        cell[CELL_BACKEND], cell[CELL_HARDWARE],
                        measurement->cell[MEASUREMENT_NAME], shown, scale.unit, cell[CELL_VERDICT],
                        result->is_traced ? "yes" : "no", show_shapes(result), check, notes));
}

void tables_list(GString *out, const ResultIndex *index)
{
    g_autoptr(List) rows = list_new();
    g_auto(Reasons) reasons = reasons_empty();
    add_row(rows, WORDS("job", "time", "model", "variant", "backend", "hardware", "measurement",
                        "mean", "unit", "verdict", "traced", "shapes", "check", "notes"));
    FOR_EACH (const Digest, result, index->results)
        for (size_t i = 0; i < result->measurement_count; i++)
            list_measurement(rows, &result->measurements[i], &reasons);
    append_table(out, rows, &reasons, index->problems);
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

static char *show_number(const char *format, const char *cell)
{
    char text[G_ASCII_DTOSTR_BUF_SIZE] = "";
    if (*cell)
        g_ascii_formatd(text, sizeof text, format, g_ascii_strtod(cell, NULL));
    return g_strdup(text);
}

/* What is seldom true of a check has no column. */
static char *show_notes(const Row *row)
{
    const Digest *result = row->newest->result;
    const char *non_finite = result->cell[CELL_NON_FINITE];
    g_autoptr(List) notes = list_of(list_words(row->notes));
    g_autoptr(List) setup = setup_notes(result);
    list_add_all(notes, list_words(setup));
    if (*non_finite && !streq(non_finite, "0"))
        list_addf(notes, "%s non-finite", non_finite);
    if (result->was_checked && !result->has_independent_check)
        list_add(notes, "check shares the compiler");
    return list_join(notes, "; ");
}

static void add_compared_row(List *rows, const Table *table, const Row *row, const Reasons *reasons)
{
    const Digest *result = row->newest->result;
    const char *const *cell = result->cell;
    g_autofree char *mean = show_mean(row->newest, table->scale, row->summary.mean);
    g_autofree char *spread = show_spread(row->summary);
    g_autofree char *speedup = show_speedup(row);
    g_autofree char *check = show_check(result, reasons);
    g_autofree char *error = show_number("%.2g", cell[CELL_LARGEST_ERROR]);
    g_autofree char *cosine = show_number("%.4f", cell[CELL_COSINE]);
    g_autofree char *notes = show_notes(row);
    add_row(rows, WORDS(cell[CELL_MODEL], cell[CELL_VARIANT], cell[CELL_BACKEND],
                        cell[CELL_HARDWARE], row->newest->cell[MEASUREMENT_NAME], mean,
                        table->scale.unit, spread, speedup, cell[CELL_VERDICT], cell[CELL_JOB],
                        show_shapes(result), check, error, cosine, notes));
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
    g_auto(Reasons) reasons = reasons_empty();
    add_row(rows, WORDS("model", "variant", "backend", "hardware", "measurement", "mean", "unit",
                        "spread", "speedup", "verdict", "job", "shapes", "check", "error", "cosine",
                        "notes"));
    bool has_instructions = false;
    FOR_EACH (const Table, table, comparison->tables) {
        has_instructions |= table_counts_instructions(table);
        if (rows->len > 1)
            list_add(rows, "");
        FOR_EACH (const Row, row, table->rows)
            add_compared_row(rows, table, row, &reasons);
    }
    g_autoptr(List) warnings = tables_warnings(index, comparison);
    if (has_instructions)
        list_add(warnings, NOT_TIME);
    append_table(out, rows, &reasons, warnings);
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

static void append_number_cells(GString *out, const char *const *cells, int from, int to)
{
    for (int cell = from; cell < to; cell++) {
        g_string_append(out, cells[cell]);
        g_string_append_c(out, ',');
    }
}

/* The columns say what was run, what was measured, what produced it, and how it was checked. */
static void append_csv_row(GString *out, const char *const *result, const char *const *measurement)
{
    append_text_cells(out, result, CELL_JOB, CELL_TRACED);
    append_text_cells(out, measurement, MEASUREMENT_NAME, MEASUREMENT_MEAN);
    append_number_cells(out, measurement, MEASUREMENT_MEAN, MEASUREMENT_CELLS);
    append_text_cells(out, result, CELL_TRACED, CELL_LARGEST_ERROR);
    append_number_cells(out, result, CELL_LARGEST_ERROR, CELL_RUNTIME);
    append_text_cells(out, result, CELL_RUNTIME, CELL_DISPATCHES);
    out->str[out->len - 1] = '\n'; /* instead of the last comma */
}

void tables_csv(GString *out, const ResultIndex *index)
{
    append_csv_row(out, digest_keys, measurement_digest_keys);
    FOR_EACH (const Digest, result, index->results)
        for (size_t i = 0; i < result->measurement_count; i++)
            append_csv_row(out, result->cell, result->measurements[i].cell);
}
