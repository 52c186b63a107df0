#include "recipes/results/profile.h"

#include "core/base/text.h"
#include "recipes/results/statistics.h"

#define LONGEST_CELL 200

typedef enum { SHARE, TOTAL, CALLS, CODE, LINE, NAME, COLUMNS } Column;

/* Before results named it, dispatches in nanoseconds had benchmarks of their own, and those in
 * cycles were counted by Merlin's bare-metal programs during a call. */
static const char *kind_of(const Result *result, const char *unit)
{
    if (!result->profile)
        return streq(unit, UNIT_CYCLES) ? PROFILE_IN_CALL : PROFILE_SEPARATE;
    if (streq(result->profile, PROFILE_IN_CALL) || streq(result->profile, PROFILE_OWN_PASS))
        return result->profile;
    return PROFILE_SEPARATE;
}

static GPtrArray *rows_in(const char *unit, const Measurements *dispatches)
{
    GPtrArray *rows = g_ptr_array_new();
    FOR_EACH (Measurement, dispatch, dispatches)
        if (dispatch->name && streq(dispatch->unit, unit))
            g_ptr_array_add(rows, dispatch);
    measurements_sort_hottest_first(rows);
    return rows;
}

Profile *profile_of(const Result *result)
{
    const Measurement *first = array_item(result->dispatches, 0);
    if (!first)
        return NULL;
    g_autoptr(Profile) profile = g_new0(Profile, 1);
    profile->rows = rows_in(first->unit, result->dispatches);
    FOR_EACH (const Measurement, row, profile->rows)
        profile->sum += measurement_cost(row);
    profile->unit = first->unit ? first->unit : "";
    profile->kind = kind_of(result, profile->unit);
    profile->has_shares =
        !streq(profile->kind, PROFILE_SEPARATE) && !result->truncated && profile->sum > 0;
    return profile->rows->len ? g_steal_pointer(&profile) : NULL;
}

void profile_free(Profile *profile)
{
    g_ptr_array_unref(profile->rows);
    g_free(profile);
}

const char *profile_code_of(const Measurement *row)
{
    if (row->accelerator == STATED_YES)
        return row->vector == STATED_YES ? "vector,accelerator" : "accelerator";
    if (row->vector == UNSTATED)
        return NULL;
    return row->vector == STATED_YES ? "vector" : "scalar";
}

char *profile_line_of(const Measurement *row)
{
    if (row->line == NO_NUMBER)
        return NULL;
    g_autofree char *file = text_one_line(row->file ? row->file : "", LONGEST_CELL);
    return g_strdup_printf("%s%s%" G_GINT64_FORMAT, file, *file ? ":" : "", row->line);
}

static const char *how_measured(const Profile *profile, const Result *result)
{
    if (streq(profile->kind, PROFILE_SEPARATE))
        return "by separate benchmarks, which give no shares";
    if (streq(profile->kind, PROFILE_OWN_PASS))
        return "in a pass of its own through the player, on one thread";
    return result_is_players(result) ? "inside a whole call through the player"
                                     : "inside a whole call";
}

static void append_heading(GString *out, const Profile *profile, const Result *result, Scale scale)
{
    g_autoptr(GString) heading = g_string_new(NULL);
    g_string_printf(heading, "in %s, measured ", scale.unit);
    if (result->only_dispatch)
        g_string_append_printf(heading, "for %s alone", result->only_dispatch);
    else
        g_string_append(heading, how_measured(profile, result));
    if (result->memory != NO_NUMBER)
        g_string_append_printf(heading, "; needs %" G_GINT64_FORMAT " bytes of memory",
                               result->memory);
    g_autofree char *line = text_one_line(heading->str, LINE_LIMIT);
    text_pair(out, "#", line);
}

/* A cell that the row lacks is NULL. */
typedef struct {
    char *cell[COLUMNS];
} Cells;

static void cells_free(void *item)
{
    Cells *cells = item;
    for (Column column = 0; column < COLUMNS; column++)
        g_free(cells->cell[column]);
    g_free(cells);
}

static Cells *cells_of(const Profile *profile, const Measurement *row, Scale scale)
{
    Cells *cells = g_new0(Cells, 1);
    char **cell = cells->cell;
    double cost = measurement_cost(row);
    if (profile->has_shares)
        cell[SHARE] = g_strdup_printf("%.1f%%", 100 * cost / profile->sum);
    cell[TOTAL] = g_strdup_printf("%.*f", scale.divisor > 1 ? 3 : 0, cost / scale.divisor);
    if (row->calls != NO_NUMBER)
        cell[CALLS] = g_strdup_printf("%" G_GINT64_FORMAT, row->calls);
    cell[CODE] = g_strdup(profile_code_of(row));
    cell[LINE] = profile_line_of(row);
    cell[NAME] = text_one_line(row->name, LONGEST_CELL);
    return cells;
}

/* 0 for a column that no row has. */
static int width_of(const GPtrArray *rows, Column column, const char *title)
{
    size_t width = 0;
    FOR_EACH (const Cells, row, rows)
        if (row->cell[column])
            width = MAX(width, strlen(row->cell[column]));
    return width ? (int)MAX(width, strlen(title)) : 0;
}

/* Numbers go to the right of their column. A column of width 0 is left out. */
static char *join_cells(const char *const *cells, const int *widths)
{
    g_autoptr(List) shown = list_new();
    for (Column column = 0; column < COLUMNS; column++)
        if (widths[column])
            list_addf(shown, "%*s", column <= CALLS ? widths[column] : 0,
                      cells[column] ? cells[column] : "-");
    return list_join(shown, "\t");
}

static void append_rows(GString *out, const Profile *profile, guint count, Scale scale)
{
    const char *titles[COLUMNS] = {"share", "total", "calls", "code", "line", "name"};
    if (streq(profile->kind, PROFILE_SEPARATE))
        titles[TOTAL] = "mean";
    g_autoptr(GPtrArray) rows = g_ptr_array_new_with_free_func(cells_free);
    for (guint i = 0; i < count; i++)
        g_ptr_array_add(rows, cells_of(profile, profile->rows->pdata[i], scale));
    int widths[COLUMNS];
    for (Column column = 0; column < COLUMNS; column++)
        widths[column] = width_of(rows, column, titles[column]);

    g_autoptr(List) lines = list_new();
    g_ptr_array_add(lines, join_cells(titles, widths));
    FOR_EACH (const Cells, row, rows)
        g_ptr_array_add(lines, join_cells((const char *const *)row->cell, widths));
    text_table(out, lines);
}

static bool has_lines(const Profile *profile)
{
    FOR_EACH (const Measurement, row, profile->rows)
        if (row->line != NO_NUMBER)
            return true;
    return false;
}

void profile_append(GString *out, const Result *result, guint most_rows)
{
    g_autoptr(Profile) profile = profile_of(result);
    if (!profile)
        return;
    guint count = most_rows ? MIN(most_rows, profile->rows->len) : profile->rows->len;
    Scale scale = scale_for(measurement_cost(profile->rows->pdata[0]), profile->unit);
    append_heading(out, profile, result, scale);
    append_rows(out, profile, count, scale);
    if (!streq(profile->kind, PROFILE_SEPARATE) && result->runtime && !has_lines(profile))
        text_pair(out, "#",
                  "the module has no lines; in plain MLIR, write loc(unknown) after a function's "
                  "closing brace");
    if (count < profile->rows->len)
        text_pairf(out, "#", "and %u more, which `merlinfs jobs profile` shows",
                   profile->rows->len - count);
}
