#include "recipes/results/gate.h"

#include "core/base/text.h"
#include "core/job/job.h"
#include "recipes/results/grouping.h"

#include <math.h>

#define PAST_RUNS 10

const Option gate_options[] = {
    {"fail-over", OPTION_TEXT, .value = "5%",
     .help = "exit 1 for a slowdown beyond this and the noise, or for a new failure"},
    {"since", OPTION_TEXT, .value = "JOB",
     .help = "with it, judge only the results of this job and later ones"},
    {0},
};

typedef struct {
    const Comparison *comparison;
    double limit; /* as a share */
    int64_t since;
    bool heeds_baseline;           /* it was given here; the saved one is for reading reports */
    GHashTable *judged, *compared; /* sets of Variants */
    List *findings;
} Gate;

static bool read_limit(const char *text, double *limit, GError **error)
{
    g_auto(GStrv) parts = text_match("^\\s*(\\d{1,6}(?:\\.\\d+)?)\\s*%\\s*$", text);
    if (!parts)
        return fail_syntax(
            error, "--fail-over takes a share such as 5%%, with its sign; not '%.100s'", text);
    *limit = g_ascii_strtod(parts[1], NULL) / 100;
    return true;
}

/* Results outlive their jobs, so an id need not be that of one which is still there. */
static bool read_since(const Args *args, int64_t *since, GError **error)
{
    const char *name = arg_text(args, "since");
    *since = name ? job_id_parse(name) : 0;
    if (!name || *since)
        return true;
    g_autoptr(Job) job = job_find(args->ws, name, error);
    *since = job ? job->id : 0;
    return job != NULL;
}

static double mean_of(const MeasurementDigest *measurement)
{
    return measurement_digest_number(measurement, MEASUREMENT_MEAN);
}

static bool may_be_compared(const Digest *one, const Digest *other)
{
    return !cells_differ(one, other, CELL_HARDWARE_HASH) &&
           !cells_differ(one, other, CELL_PROFILED);
}

static void add_finding(Gate *gate, const Digest *result, const char *what, const Digest *other)
{
    bool lacks_shapes = result->lacks_shapes || other->lacks_shapes;
    const char *const *cell = result->cell;
    list_addf(gate->findings, "job %s: %s %s %s job %s, on %s%s", cell[CELL_JOB], cell[CELL_MODEL],
              cell[CELL_VARIANT], what, other->cell[CELL_JOB], cell[CELL_BACKEND],
              lacks_shapes ? " (shapes unknown)" : "");
}

static bool is_other_code(const Digest *one, const Digest *other)
{
    return cells_differ(one, other, CELL_ARTIFACT_HASH) && !same_cell(one, other, CELL_COMPILE);
}

/* A row's own estimate would take a slowdown of the same code for the scatter of its runs. */
static Estimate estimate_beside(const Row *row, const MeasurementDigest *other, Estimate theirs)
{
    if (is_other_code(row->newest->result, other->result))
        return row->estimate;
    Estimate own = row_estimate(row->newest, NULL);
    theirs.mean = own.mean;
    return own.freedom && own.error >= theirs.error ? own : theirs;
}

/* Gives whether it has found a slowdown. Unknown noise excuses none. */
static bool hold_against(Gate *gate, const Row *row, const MeasurementDigest *other,
                         Estimate theirs)
{
    g_hash_table_add(gate->compared, (void *)row->variant);
    double excess = row->summary.mean / theirs.mean - 1;
    Estimate ours = estimate_beside(row, other, theirs);
    if (excess <= gate->limit || estimates_differ(ours, theirs) == WITHIN_NOISE)
        return false;
    g_autofree char *what =
        g_strdup_printf("is %.*f%% slower than", excess < 0.1 ? 1 : 0, 100 * excess);
    add_finding(gate, row->newest->result, what, other->result);
    return true;
}

static int compare_means(const void *left, const void *right)
{
    double one = mean_of((*(const GList *const *)left)->data);
    double other = mean_of((*(const GList *const *)right)->data);
    return (one > other) - (one < other);
}

/* The links to the row's last few good runs that its newest may be held against, newest first. */
static GPtrArray *past_of(const Gate *gate, const Row *row)
{
    GPtrArray *past = g_ptr_array_new();
    for (GList *at = row->measurements.tail->prev; at && past->len < PAST_RUNS; at = at->prev) {
        const Digest *run = ((const MeasurementDigest *)at->data)->result;
        bool is_earlier = !gate->since || run->job < gate->since;
        if (is_earlier && !run->has_failed && mean_of(at->data) > 0 &&
            may_be_compared(run, row->newest->result))
            g_ptr_array_add(past, at);
    }
    return past;
}

static const GList *last_of_other_code(const GPtrArray *past, const Digest *newest)
{
    FOR_EACH (const GList, link, past)
        if (is_other_code(((const MeasurementDigest *)link->data)->result, newest))
            return link;
    return NULL;
}

/* The median shows that the same code has become slower. The code before it has the gains that the
 * median has not caught up with, and is not moved by running a slower build again. */
static bool hold_against_past(Gate *gate, const Row *row)
{
    g_autoptr(GPtrArray) past = past_of(gate, row);
    if (!past->len)
        return false;
    const GList *last = past->pdata[0];
    const GList *before = last_of_other_code(past, row->newest->result);
    g_ptr_array_sort(past, compare_means);
    const GList *median = past->pdata[(past->len - 1) / 2];
    if (hold_against(gate, row, median->data, row_estimate(median->data, last)))
        return true;
    return before && hold_against(gate, row, before->data, row_estimate(before->data, before));
}

/* A failure without timings is in a table of its own, which has no baseline. */
static const Row *chosen_baseline(const Gate *gate, const Table *table)
{
    if (!gate->heeds_baseline)
        return NULL;
    if (!measurement_digest_is_empty(table_sample(table)))
        return table->has_chosen_baseline ? table->baseline : NULL;
    FOR_EACH (const Table, other, gate->comparison->tables)
        if (other->has_chosen_baseline && grouping_compare_setups(table, other) == 0)
            return other->baseline;
    return NULL;
}

static void judge_failure(Gate *gate, const Variant *variant, const Row *baseline)
{
    const Digest *passed = variant->failures_since <= PAST_RUNS ? variant->last_good : NULL;
    if (!passed && baseline && baseline->is_comparable)
        passed = baseline->newest->result;
    if (!passed || cells_differ(passed, variant->newest, CELL_HARDWARE_HASH))
        return;
    g_hash_table_add(gate->compared, (void *)variant);
    const char *what =
        variant->newest->has_wrong_outputs ? "has wrong outputs, unlike" : "fails, unlike";
    add_finding(gate, variant->newest, what, passed);
}

static void judge_row(Gate *gate, const Table *table, const Row *row)
{
    const Variant *variant = row->variant;
    const Row *baseline = chosen_baseline(gate, table);
    if (variant->newest->job < gate->since)
        return;
    bool is_first_row = g_hash_table_add(gate->judged, (void *)variant);
    if (variant->newest->has_failed && is_first_row)
        judge_failure(gate, variant, baseline);
    if (!row->is_comparable || row->newest->result != variant->newest ||
        hold_against_past(gate, row))
        return;
    bool has_baseline = baseline && baseline != row && baseline->is_comparable;
    if (has_baseline && may_be_compared(variant->newest, baseline->newest->result))
        hold_against(gate, row, baseline->newest, baseline->estimate);
}

static void judge_table(Gate *gate, const Table *table)
{
    FOR_EACH (const Row, row, table->rows)
        judge_row(gate, table, row);
}

static void show_what_was_compared(const Gate *gate, GString *out)
{
    guint judged = g_hash_table_size(gate->judged), compared = g_hash_table_size(gate->compared);
    g_string_append_printf(out, "\n# --fail-over: %u of %u variants were compared", compared,
                           judged);
    if (compared < judged)
        g_string_append(out, "; the others have no baseline and no good run before them on this "
                             "build of the hardware");
    g_string_append_c(out, '\n');
}

bool gate_check(const Args *args, const Comparison *comparison, GString *out, GError **error)
{
    g_autoptr(GHashTable) judged = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) compared = g_hash_table_new(NULL, NULL);
    g_autoptr(List) findings = list_new();
    Gate gate = {.comparison = comparison,
                 .judged = judged,
                 .compared = compared,
                 .findings = findings,
                 .heeds_baseline = arg_given(args, "baseline")};
    if (!read_limit(arg_text(args, "fail-over"), &gate.limit, error) ||
        !read_since(args, &gate.since, error))
        return false;
    FOR_EACH (const Table, table, comparison->tables)
        judge_table(&gate, table);
    if (!g_hash_table_size(judged))
        return fail(error, ENOENT, "--fail-over has no result to judge%s; run the models first",
                    gate.since ? " since that job" : "");
    if (out)
        show_what_was_compared(&gate, out);
    g_autofree char *lines = list_join(findings, "\n");
    return !findings->len || fail(error, EIO, "%s", lines);
}
