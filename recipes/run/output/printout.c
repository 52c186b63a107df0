#include "recipes/run/output/printout.h"

#include "core/base/text.h"
#include "recipes/run/output/benchmark.h"
#include "recipes/run/output/totals.h"

#define LONGEST_NAME 256
#define MODEL_ROW_FIELDS 8 /* model, variant, five samples and the mean */
#define MATMUL_ROW_FIELDS 4
#define DISPATCH_ROW_FIELDS 4
#define VARIANT ", Variant: "
#define SYMBOL " sym="

struct Printout {
    Result *result;
    size_t *row_count;
    Timings *benchmark_rows;
    Totals *totals;

    /* What the processes before the present one have printed. */
    guint processes;
    guint earlier_measurements;
    guint earlier_dispatches;
};

Printout *printout_new(Result *result, size_t *row_count)
{
    Printout *printout = g_new(Printout, 1);
    *printout = (Printout){
        .result = result,
        .row_count = row_count,
        .benchmark_rows = timings_new(),
        .totals = totals_new(),
    };
    return printout;
}

void printout_free(Printout *printout)
{
    timings_free(printout->benchmark_rows);
    totals_free(printout->totals);
    g_free(printout);
}

static bool count_row(Printout *printout)
{
    *printout->row_count += 1;
    if (*printout->row_count > MOST_ROWS)
        printout->result->truncated = true;
    return *printout->row_count <= MOST_ROWS;
}

static void fill_name(char **field, const char *text)
{
    g_autofree char *name = text_one_line(text, LONGEST_NAME);
    result_fill_text(field, name);
}

/* NAN unless the text is all digits. */
static double whole_number(const char *text)
{
    guint64 number = 0;
    bool is_whole = g_ascii_string_to_unsigned(text, 10, 0, G_MAXINT64 / 2, &number, NULL);
    return is_whole ? (double)number : NAN;
}

static double real_number(const char *text)
{
    char *end = NULL;
    double number = g_ascii_strtod(text, &end);
    return g_ascii_isdigit(*text) && !*end && isfinite(number) ? number : NAN;
}

/* Its one sample is its mean. NULL if that is no number, or if there are too many rows. */
static Measurement *add_cycles(Printout *printout, Measurements **list, const char *name,
                               double mean)
{
    if (isnan(mean) || !count_row(printout))
        return NULL;
    g_autofree char *clean_name = text_one_line(name, LONGEST_NAME);
    Measurement *measurement = measurement_new(clean_name, UNIT_CYCLES, mean);
    g_array_append_val(measurement->samples, mean);
    if (!*list)
        *list = measurements_new();
    g_ptr_array_add(*list, measurement);
    return measurement;
}

/* The first row names the result. One for another variant says so in its own name. */
static Measurement *add_benchmark(Printout *printout, char **fields, double mean)
{
    Result *result = printout->result;
    const char *model = fields[0];
    const char *variant = fields[1];
    if (isnan(mean))
        return NULL;
    fill_name(&result->reported_model, model);
    fill_name(&result->reported_variant, variant);
    bool is_first_variant = streq(result->reported_variant, variant);
    g_autofree char *name = g_strjoin("/", model, is_first_variant ? NULL : variant, NULL);
    return add_cycles(printout, &result->measurements, name, mean);
}

/* A terminal that wraps the line leaves at most a tenth of the mean. */
static bool is_cut_short(double mean, const GArray *samples)
{
    for (guint i = 0; i < samples->len; i++)
        if (g_array_index(samples, double, i) < 5 * mean)
            return false;
    return samples->len > 0;
}

/* The row has room for five samples, and its mean is of all that were taken. */
static void take_model_row(Printout *printout, char **fields)
{
    g_autoptr(GArray) samples = g_array_new(FALSE, FALSE, sizeof(double));
    for (int i = 2; i < MODEL_ROW_FIELDS - 1; i++) {
        double sample = whole_number(fields[i]);
        if (isnan(sample))
            return;
        if (sample > 0)
            g_array_append_val(samples, sample);
    }
    double mean = whole_number(fields[MODEL_ROW_FIELDS - 1]);
    if (is_cut_short(mean, samples))
        return;
    Measurement *measurement = add_benchmark(printout, fields, mean);
    if (measurement && samples->len) {
        g_array_unref(measurement->samples);
        measurement->samples = g_steal_pointer(&samples);
    }
}

/* `MxNxK, KERNEL, MEAN, OPERATIONS_PER_CYCLE` */
static void take_matmul_row(Printout *printout, char **fields)
{
    double rate = real_number(fields[3]);
    if (isnan(rate))
        return;
    Measurement *measurement = add_benchmark(printout, fields, whole_number(fields[2]));
    if (measurement)
        measurement->ops_per_cycle = rate;
}

/* `NAME, UNIT, KEY=VALUE...` */
static void take_keyed_row(Printout *printout, char **fields)
{
    fill_name(&printout->result->reported_model, fields[0]);
    for (char **field = fields + 2; *field; field++) {
        char *value = *field;
        const char *key = strsep(&value, "=");
        if (value)
            add_cycles(printout, &printout->result->measurements, key, real_number(value));
    }
}

/* The fields after the row's first word. */
static GStrv split_row(const char *line)
{
    GStrv fields = g_strsplit(strchr(line, ',') + 1, ",", -1);
    for (char **field = fields; *field; field++)
        g_strstrip(*field);
    return fields;
}

static void take_csv(Printout *printout, const char *line)
{
    g_auto(GStrv) fields = split_row(line);
    guint count = g_strv_length(fields);
    if (count > 2 && strchr(fields[2], '='))
        take_keyed_row(printout, fields);
    else if (count == MODEL_ROW_FIELDS)
        take_model_row(printout, fields);
    else if (count == MATMUL_ROW_FIELDS && strchr(fields[3], '.'))
        take_matmul_row(printout, fields);
}

/* `CYC, ORDINAL, NAME, CYCLES, WORKGROUPS` */
static void take_dispatch_row(Printout *printout, const char *line)
{
    g_auto(GStrv) fields = split_row(line);
    if (g_strv_length(fields) != DISPATCH_ROW_FIELDS)
        return;
    double ordinal = whole_number(fields[0]);
    double workgroups = whole_number(fields[3]);
    if (isnan(ordinal) || isnan(workgroups))
        return;
    Measurement *dispatch =
        add_cycles(printout, &printout->result->dispatches, fields[1], whole_number(fields[2]));
    if (!dispatch)
        return;
    dispatch->ordinal = (int64_t)ordinal;
    dispatch->workgroups = (int64_t)workgroups;
}

static void take_benchmark_row(Printout *printout, const char *line)
{
    double nanoseconds = 0;
    g_autofree char *function = benchmark_read_row(line, &nanoseconds);
    if (function && count_row(printout))
        timings_add(printout->benchmark_rows, function, nanoseconds);
}

/* `Model: NAME, Variant: NAME` */
static void take_title(Printout *printout, const char *line)
{
    const char *start = strchr(line, ' ') + 1;
    const char *variant = strstr(start, VARIANT);
    if (!variant)
        return;
    g_autofree char *model = g_strndup(start, (size_t)(variant - start));
    fill_name(&printout->result->reported_model, model);
    fill_name(&printout->result->reported_variant, variant + strlen(VARIANT));
}

static void take_dispatch_entered(Printout *printout, const char *line)
{
    Result *result = printout->result;
    const char *symbol = strstr(line + strlen("[dn] "), SYMBOL);
    if (!symbol)
        return;
    symbol += strlen(SYMBOL);
    size_t length = MIN(strcspn(symbol, " "), LONGEST_NAME - 1);
    g_free(result->last_dispatch);
    result->last_dispatch = length ? g_strndup(symbol, length) : NULL;
    result->last_dispatch_returned = length ? STATED_NO : UNSTATED;
}

static void take_dispatch_returned(Printout *printout, const char *line)
{
    if (printout->result->last_dispatch)
        printout->result->last_dispatch_returned = STATED_YES;
}

static const struct {
    const char *prefix;
    void (*take)(Printout *printout, const char *line);
} row_kinds[] = {
    {"[dc] ", take_dispatch_returned}, {"[dn] ", take_dispatch_entered},    {"CSV,", take_csv},
    {"CYC,", take_dispatch_row},       {BENCHMARK_ROW, take_benchmark_row}, {"Model: ", take_title},
};

bool printout_take_row(Printout *printout, const char *line)
{
    for (size_t i = 0; i < G_N_ELEMENTS(row_kinds); i++) {
        const char *prefix = row_kinds[i].prefix;
        if (*line == *prefix && g_str_has_prefix(line, prefix)) {
            row_kinds[i].take(printout, line);
            return true;
        }
    }
    return false;
}

void printout_take_line(Printout *printout, const char *line)
{
    if (!printout_take_row(printout, line))
        totals_take_line(printout->totals, line);
}

/* The rows after the first `earlier` are a repetition's. Each that repeats the name at its position
 * becomes more samples of that row. Gives the new number of rows. */
static guint merge_repetition(Measurements *rows, guint earlier, guint repetitions_before)
{
    if (!rows)
        return 0;
    guint merged = 0;
    for (; merged < earlier && earlier + merged < rows->len; merged++) {
        Measurement *first = rows->pdata[merged];
        const Measurement *again = rows->pdata[earlier + merged];
        if (!streq(first->name, again->name))
            break;
        first->mean += (again->mean - first->mean) / (repetitions_before + 1);
        g_array_append_vals(first->samples, again->samples->data, again->samples->len);
    }
    if (merged)
        g_ptr_array_remove_range(rows, earlier, merged);
    return rows->len;
}

void printout_end_process(Printout *printout)
{
    Result *result = printout->result;
    printout->earlier_measurements =
        merge_repetition(result->measurements, printout->earlier_measurements, printout->processes);
    printout->earlier_dispatches =
        merge_repetition(result->dispatches, printout->earlier_dispatches, printout->processes);
    printout->processes++;
    printout->totals->is_complete = false;
}

bool printout_is_empty(const Printout *printout)
{
    const Result *result = printout->result;
    return !result->measurements->len && !result->dispatches && !result->reported_model &&
           !result->last_dispatch && !result->truncated &&
           !timings_count_names(printout->benchmark_rows);
}

void printout_finish(Printout *printout)
{
    Result *result = printout->result;
    Totals *totals = printout->totals;
    printout_end_process(printout);
    timings_move_to(printout->benchmark_rows, result->measurements);
    timings_move_to(totals->times, result->measurements);
    if (!result->dispatches && timings_count_names(totals->dispatches))
        result->dispatches = measurements_new();
    if (result->dispatches)
        timings_move_to(totals->dispatches, result->dispatches);
    if (json_object_size(totals->reported))
        result->reported = json_incref(totals->reported);
}
