/* The JSON is written straight from the digests' cells, since building it with jansson would take
 * several times as long as all the rest of a report. */
#include "recipes/results/page.h"

#include "core/base/embedded.h"
#include "core/base/text.h"
#include "core/job/store.h"
#include "recipes/results/shapes.h"
#include "recipes/results/tables.h"

#define TEMPLATES "recipes/results/page/"
#define ESCAPE_LENGTH 6
#define MOST_PLAIN_ROWS 1000 /* in the table for viewers that run no scripts */

static const DigestCell row_cells[] = {
    CELL_VARIANT, CELL_VERDICT,   CELL_TIME,       CELL_TARGET,        CELL_COMPILER,
    CELL_COMMIT,  CELL_SOURCE,    CELL_MODEL_HASH, CELL_ARTIFACT_HASH, CELL_FLAGS,
    CELL_DEVICE,  CELL_UNCHECKED, CELL_WORKAROUND, CELL_FAULT,         CELL_LOCATED};
static const DigestCell plain_row_cells[] = {
    CELL_MADE_UP_INPUTS, CELL_PEAK_MEMORY, CELL_MODULE_SIZE, CELL_MEMORY,
    CELL_START_UP,       CELL_VECTOR,      CELL_ACCELERATOR};
static const DigestCell check_cells[] = {CELL_LARGEST_ERROR, CELL_COSINE, CELL_NON_FINITE};
static const DigestCell table_cells[] = {CELL_MODEL, CELL_BACKEND,       CELL_HARDWARE,
                                         CELL_CPU,   CELL_ONLY_DISPATCH, CELL_PROCESSOR_WORD};

/* GString takes a hundred instructions for each piece, and a page has a million of those. So a
 * value is written through a pointer. This writes the key, if there is one, and gives a pointer to
 * room for `size` bytes and their punctuation. */
static char *begin_value(GString *out, const char *key, size_t size)
{
    size_t used = out->len;
    size_t key_length = key ? strlen(key) : 0;
    g_string_set_size(out, used + key_length + size + sizeof "\"\":\"\",");
    char *at = out->str + used;
    if (!key)
        return at;
    at = stpcpy(at, "\"");
    at = mempcpy(at, key, key_length);
    return stpcpy(at, "\":");
}

/* Gives back the room after `at`. */
static void end_value(GString *out, const char *at)
{
    g_string_truncate(out, (size_t)(at - out->str));
}

/* Every caller counts `<` as special, so that no text can end the script element that holds it. */
static char *copy_escaped(char *at, const char *text, const char *special)
{
    for (;; text++) {
        size_t plain = strcspn(text, special);
        at = mempcpy(at, text, plain);
        text += plain;
        if (!*text)
            return at;
        at += g_snprintf(at, ESCAPE_LENGTH + 1, "\\u%04x", *text);
    }
}

/* Each value is followed by a comma, which close_with() takes back. `key` is NULL in an array.
 * An empty cell becomes null. */
static void put_raw(GString *out, const char *key, const char *cell)
{
    const char *json = *cell ? cell : "null";
    char *at = begin_value(out, key, ESCAPE_LENGTH * strlen(json));
    at = copy_escaped(at, json, "<");
    end_value(out, stpcpy(at, ","));
}

static void put_text(GString *out, const char *key, const char *text)
{
    char *at = begin_value(out, key, ESCAPE_LENGTH * strlen(text));
    at = stpcpy(at, "\"");
    at = copy_escaped(at, text, "\"\\<");
    end_value(out, stpcpy(at, "\","));
}

static void open_with(GString *out, const char *key, char bracket)
{
    char *at = begin_value(out, key, 0);
    *at = bracket;
    end_value(out, at + 1);
}

static void close_with(GString *out, char bracket)
{
    if (out->str[out->len - 1] == ',')
        g_string_truncate(out, out->len - 1);
    g_string_append_c(out, bracket);
    g_string_append_c(out, ',');
}

static void put_bool(GString *out, const char *key, bool value)
{
    put_raw(out, key, value ? "true" : "false");
}

static void put_list(GString *out, const char *key, const List *texts)
{
    open_with(out, key, '[');
    FOR_EACH (const char, text, texts)
        put_text(out, NULL, text);
    close_with(out, ']');
}

static void put_cells(GString *out, const Digest *result, const DigestCell *cells, size_t count)
{
    for (size_t i = 0; i < count; i++)
        put_text(out, digest_keys[cells[i]], result->cell[cells[i]]);
}

static void put_raw_cells(GString *out, const Digest *result, const DigestCell *cells, size_t count)
{
    for (size_t i = 0; i < count; i++)
        put_raw(out, digest_keys[cells[i]], result->cell[cells[i]]);
}

static void put_shapes(GString *out, const Digest *result)
{
    const char *cell = result->cell[CELL_SHAPES];
    if (!*cell) {
        put_raw(out, "shapes", "null");
        return;
    }
    g_auto(GStrv) shapes = g_strsplit(streq(cell, NO_INPUTS) ? "" : cell, " ", -1);
    open_with(out, "shapes", '[');
    FOR_EACH_WORD (shape, shapes)
        put_text(out, NULL, shape);
    close_with(out, ']');
}

static void put_check(GString *out, const Digest *result)
{
    if (!*result->cell[CELL_REFERENCE]) {
        put_raw(out, "check", "null");
        return;
    }
    open_with(out, "check", '{');
    put_text(out, "reference", result->cell[CELL_REFERENCE]);
    put_raw_cells(out, result, check_cells, G_N_ELEMENTS(check_cells));
    if (result->has_wrong_outputs)
        put_text(out, "difference", result->cell[CELL_DIFFERENCE]);
    close_with(out, '}');
}

static void put_runs(GString *out, const Row *row)
{
    open_with(out, "history", '[');
    for (const GList *at = row->measurements.head; at; at = at->next) {
        const MeasurementDigest *measurement = at->data;
        open_with(out, NULL, '[');
        put_raw(out, NULL, measurement->result->cell[CELL_JOB]);
        put_text(out, NULL, measurement->result->cell[CELL_TIME]);
        put_raw(out, NULL, measurement->cell[MEASUREMENT_MEAN]);
        put_text(out, NULL, measurement->result->cell[CELL_VERDICT]);
        put_bool(out, NULL, measurement->result->has_failed);
        put_bool(out, NULL, measurement->result->lacks_shapes);
        close_with(out, ']');
    }
    close_with(out, ']');
}

/* Measuring dispatches takes long, so they may be from an earlier run of the same code. */
static void put_dispatches(GString *out, const Row *row)
{
    for (const GList *at = row->measurements.tail; at; at = at->prev) {
        const Digest *result = ((const MeasurementDigest *)at->data)->result;
        if (*result->cell[CELL_DISPATCHES] &&
            streq(result->cell[CELL_ARTIFACT_HASH],
                  row->newest->result->cell[CELL_ARTIFACT_HASH])) {
            put_raw(out, "dispatches", result->cell[CELL_DISPATCHES]);
            put_raw(out, "dispatches_job", result->cell[CELL_JOB]);
            return;
        }
    }
}

static void put_search(GString *out, const Row *row)
{
    for (const GList *at = row->measurements.tail; at; at = at->prev) {
        const Digest *result = ((const MeasurementDigest *)at->data)->result;
        if (*result->cell[CELL_SEARCH]) {
            put_raw(out, "search", result->cell[CELL_SEARCH]);
            put_raw(out, "search_job", result->cell[CELL_JOB]);
            return;
        }
    }
}

static void put_row(GString *out, const Row *row)
{
    const Digest *result = row->newest->result;
    char speedup[G_ASCII_DTOSTR_BUF_SIZE] = "";
    if (row->speedup)
        g_ascii_formatd(speedup, sizeof speedup, "%.6g", row->speedup);
    open_with(out, NULL, '{');
    put_raw(out, "job", result->cell[CELL_JOB]);
    put_text(out, "file", result->file);
    put_cells(out, result, row_cells, G_N_ELEMENTS(row_cells));
    put_raw_cells(out, result, plain_row_cells, G_N_ELEMENTS(plain_row_cells));
    put_bool(out, "program", result->is_program);
    put_shapes(out, result);
    put_bool(out, "checked", result->was_checked);
    put_check(out, result);
    for (MeasurementCell cell = MEASUREMENT_MEAN; cell < MEASUREMENT_CELLS; cell++)
        put_raw(out, measurement_digest_keys[cell], row->newest->cell[cell]);
    put_bool(out, "failed", result->has_failed);
    put_bool(out, "baseline", row->is_baseline);
    put_raw(out, "speedup", speedup);
    if (row->significance == NOISE_UNKNOWN)
        put_raw(out, "within_noise", "null");
    else
        put_bool(out, "within_noise", row->significance == WITHIN_NOISE);
    put_bool(out, "doubtful", row->is_doubtful);
    put_list(out, "notes", row->notes);
    put_runs(out, row);
    put_dispatches(out, row);
    put_search(out, row);
    close_with(out, '}');
}

static void put_table(GString *out, const Table *table)
{
    const MeasurementDigest *sample = table_sample(table);
    open_with(out, NULL, '{');
    put_cells(out, sample->result, table_cells, G_N_ELEMENTS(table_cells));
    put_text(out, "dimensions", table->dimensions);
    put_bool(out, "player", sample->result->is_players);
    put_bool(out, "traced", sample->result->is_traced);
    put_text(out, "measurement", sample->cell[MEASUREMENT_NAME]);
    put_text(out, "unit", sample->cell[MEASUREMENT_UNIT]);
    open_with(out, "rows", '[');
    FOR_EACH (const Row, row, table->rows)
        put_row(out, row);
    close_with(out, ']');
    close_with(out, '}');
}

static void put_comparison(GString *out, const Page *page)
{
    g_autoptr(List) warnings = tables_warnings(page->index, page->comparison);
    g_string_append_printf(out, "\"results\":%u,", page->index->results->len);
    put_list(out, "warnings", warnings);
    open_with(out, "tables", '[');
    FOR_EACH (const Table, table, page->comparison->tables)
        put_table(out, table);
    close_with(out, ']');
}

static void end_document(GString *out)
{
    close_with(out, '}');
    out->str[out->len - 1] = '\n';
}

void page_json(GString *out, const Page *page)
{
    open_with(out, NULL, '{');
    put_comparison(out, page);
    end_document(out);
}

/* Results outlive their jobs, and the page links only to logs that exist. */
static void put_pruned_jobs(GString *out, const Page *page)
{
    g_autofree char *path = path_join(page->ws->state, "jobs");
    g_autoptr(List) names = directory_read(path, SIZE_MAX);
    g_autoptr(GHashTable) jobs = g_hash_table_new(NULL, NULL);
    FOR_EACH (const char, name, names)
        g_hash_table_add(jobs, GSIZE_TO_POINTER(job_id_parse(name)));
    open_with(out, "pruned", '[');
    FOR_EACH (const Digest, result, page->index->results)
        if (!result->job || !g_hash_table_contains(jobs, GSIZE_TO_POINTER(result->job)))
            put_raw(out, NULL, result->cell[CELL_JOB]);
    close_with(out, ']');
}

/* Whether its file is ID.json or ID-N.json, for the id of its own job. */
static bool is_named_for_its_job(const Digest *result)
{
    const char *job = result->cell[CELL_JOB];
    if (!g_str_has_prefix(result->file, job))
        return false;
    const char *rest = result->file + strlen(job);
    if (*rest == '-')
        rest += 1 + strspn(rest + 1, G_CSET_DIGITS);
    return streq(rest, RESULT_SUFFIX);
}

/* A result that was copied in is not from this workspace's job of that id, so the page must not
 * link to that log. It knows such results by their times. */
static void put_foreign_times(GString *out, const Page *page)
{
    open_with(out, "foreign", '[');
    FOR_EACH (const Digest, result, page->index->results)
        if (!is_named_for_its_job(result))
            put_text(out, NULL, result->cell[CELL_TIME]);
    close_with(out, ']');
}

static void append_data(GString *out, const Page *page)
{
    g_autofree char *name = g_filename_display_basename(page->ws->root);
    g_autofree char *title = text_one_line(name, 100);
    open_with(out, NULL, '{');
    put_text(out, "workspace", title);
    put_text(out, "base", page->base);
    put_pruned_jobs(out, page);
    put_foreign_times(out, page);
    put_comparison(out, page);
    end_document(out);
}

static void append_plain_table(GString *out, const Page *page)
{
    if (page->comparison->row_count > MOST_PLAIN_ROWS) {
        g_string_append(out, "This page needs JavaScript. `results compare` does not.");
        return;
    }
    g_autoptr(GString) table = g_string_new(NULL);
    tables_compare(table, page->index, page->comparison);
    g_autofree char *escaped = g_markup_escape_text(table->str, (gssize)table->len);
    g_string_append(out, escaped);
}

/* In the template, a name between two @ stands for the data, the plain table or an embedded file.
 * What is put in is not searched for further names. */
void page_html(GString *out, const Page *page)
{
    g_auto(GStrv) pieces = g_strsplit(embedded_text(TEMPLATES "index.html"), "@", -1);
    FOR_EACH_WORD (piece, pieces) {
        g_autofree char *path = g_strconcat(TEMPLATES, piece, NULL);
        const char *file = embedded_text(path);
        if (streq(piece, "data"))
            append_data(out, page);
        else if (streq(piece, "table"))
            append_plain_table(out, page);
        else
            g_string_append(out, file ? file : piece);
    }
}
