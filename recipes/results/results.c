/* The commands and files that show results. */
#include "recipes/results/results.h"

#include "core/base/text.h"
#include "core/store/outfile.h"
#include "recipes/results/gate.h"
#include "recipes/results/job_profile.h"
#include "recipes/results/page.h"
#include "recipes/results/tables.h"

#include <fnmatch.h>

#define SETTINGS "reports"
#define BASELINE SETTINGS "/baseline"
#define AUTOMATIC "auto"
#define MOST_BASELINES 100

typedef enum { LIST, CSV, COMPARE, JSON, HTML } Format;

/* An option that selects results by one of their cells. */
typedef struct {
    const char *option;
    DigestCell cell;
} Filter;

static const Filter filters[] = {
    {"model", CELL_MODEL}, {"variant", CELL_VARIANT}, {"backend", CELL_BACKEND}, {0}};

static bool matches(const char *text, Words patterns)
{
    FOR_EACH_WORD (pattern, patterns)
        if (streq(pattern, text) || fnmatch(pattern, text, 0) == 0)
            return true;
    return false;
}

static List *distinct_cells(const ResultIndex *index, DigestCell cell)
{
    List *values = list_new();
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    FOR_EACH (const Digest, result, index->results)
        if (g_hash_table_add(seen, (char *)result->cell[cell]))
            list_add(values, result->cell[cell]);
    list_sort(values);
    return values;
}

static bool fail_unknown_cell(const ResultIndex *index, const char *kind, DigestCell cell,
                              const char *asked, GError **error)
{
    g_autoptr(List) known = distinct_cells(index, cell);
    if (!known->len)
        return fail(error, ENOENT,
                    "there are no results; measure a model with `run BACKEND MODEL`");
    return fail_unknown(error, kind, asked, list_words(known));
}

static bool passes(const Digest *result, const Filter *filter, Words patterns)
{
    if (filter->cell == CELL_MODEL && matches(result->stem, patterns))
        return true;
    return matches(result->cell[filter->cell], patterns);
}

/* Fails if the filter would leave no result. */
static bool apply_filter(ResultIndex *index, const Filter *filter, Words patterns, GError **error)
{
    if (!*patterns)
        return true;
    g_autoptr(GPtrArray) kept = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < index->results->len; i++)
        if (passes(index->results->pdata[i], filter, patterns))
            g_ptr_array_add(kept, g_steal_pointer(&index->results->pdata[i]));
    if (!kept->len)
        return fail_unknown_cell(index, filter->option, filter->cell, patterns[0], error);
    g_ptr_array_unref(index->results);
    index->results = g_steal_pointer(&kept);
    return true;
}

static ResultIndex *select_results(const Args *args, GError **error)
{
    int64_t most = arg_given(args, "last") ? arg_int(args, "last") : INT64_MAX;
    if (most < 1) {
        fail_syntax(error, "--last takes a number from 1");
        return NULL;
    }
    g_autoptr(ResultIndex) index = result_index_load(args->ws);
    FOR_EACH_ROW (Filter, filter, filters, option)
        if (!apply_filter(index, filter, arg_words(args, filter->option), error))
            return NULL;
    if (index->results->len > most)
        g_ptr_array_remove_range(index->results, 0, index->results->len - (guint)most);
    return g_steal_pointer(&index);
}

static List *parse_baselines(const char *text)
{
    List *names = list_new();
    g_auto(GStrv) lines = g_strsplit_set(text ? text : "", "\r\n", -1);
    FOR_EACH_WORD (line, lines) {
        g_autofree char *clean = text_clean_line(line);
        if (*clean && g_ascii_strcasecmp(clean, AUTOMATIC) != 0)
            g_ptr_array_add(names, text_one_line(clean, LINE_LIMIT));
    }
    return names;
}

static List *baselines_for(const Args *args)
{
    g_autofree char *text = arg_given(args, "baseline")
                                ? g_strjoinv("\n", (char **)arg_words(args, "baseline"))
                                : store_get_setting(args->ws, BASELINE);
    return parse_baselines(text);
}

/* In the tree, links are relative, so that they also work through a web server or sshfs. */
static char *link_base(const Args *args)
{
    g_autofree char *state = g_filename_to_uri(args->ws->state, NULL, NULL);
    return g_strconcat(args->op ? state : "..", "/", NULL);
}

static bool render_comparison(const Args *args, const ResultIndex *index, Format format,
                              GString *out, GError **error)
{
    g_autoptr(List) baselines = baselines_for(args);
    g_autoptr(Comparison) comparison = comparison_new(index, list_words(baselines));
    if (arg_given(args, "baseline") && comparison->unmatched->len)
        return fail_unknown_cell(index, "baseline", CELL_VARIANT, comparison->unmatched->pdata[0],
                                 error);
    g_autofree char *base = link_base(args);
    Page page = {.ws = args->ws, .index = index, .comparison = comparison, .base = base};
    if (format == COMPARE)
        tables_compare(out, index, comparison);
    else if (format == JSON)
        page_json(out, &page);
    else
        page_html(out, &page);
    return !arg_given(args, "fail-over") ||
           gate_check(args, comparison, format == COMPARE ? out : NULL, error);
}

static bool render(const Args *args, Format format, GString *out, GError **error)
{
    g_autoptr(ResultIndex) index = select_results(args, error);
    if (!index)
        return false;
    if (format == LIST)
        tables_list(out, index);
    else if (format == CSV)
        tables_csv(out, index);
    else
        return render_comparison(args, index, format, out, error);
    return true;
}

static bool show_list(const Args *args, GString *out, GError **error)
{
    return render(args, arg_flag(args, "csv") ? CSV : LIST, out, error);
}

static bool show_csv(const Args *args, GString *out, GError **error)
{
    return render(args, CSV, out, error);
}

static bool show_compare(const Args *args, GString *out, GError **error)
{
    if (arg_given(args, "since") && !arg_given(args, "fail-over"))
        return fail_syntax(error, "--since chooses what --fail-over judges; give that too");
    return render(args, arg_flag(args, "json") ? JSON : COMPARE, out, error);
}

static bool show_page(const Args *args, GString *out, GError **error)
{
    return render(args, HTML, out, error);
}

/* A report is no more readable than the file that it replaces. */
static bool write_report(const Workspace *ws, const char *path, const GString *text, GString *out,
                         GError **error)
{
    struct stat old;
    mode_t mode = stat(path, &old) == 0 ? old.st_mode & 0666 : 0666;
    g_autofree char *draft = outfile_draft(path, error);
    return draft && file_replace(draft, text->str, mode, error) &&
           outfile_put(ws, draft, path, out, error);
}

static bool answer_report(const Args *args, GString *out, GError **error)
{
    const char *path = arg_text(args, "output");
    if (!path)
        return show_page(args, out, error);
    if (arg_flag(args, "dry-run")) {
        text_pairf(out, "#", "would write %s", path);
        return true;
    }
    struct stat info;
    if (stat(path, &info) == 0 && !S_ISREG(info.st_mode))
        return fail(error, EINVAL, "%s is not a regular file; name one, or leave out --output",
                    path);
    g_autoptr(GString) text = g_string_new(NULL);
    g_autofree char *lower = g_ascii_strdown(path, -1);
    if (!render(args, g_str_has_suffix(lower, ".csv") ? CSV : HTML, text, error) ||
        !write_report(args->ws, path, text, out, error))
        return false;
    g_string_append_printf(out, "%s\n", path);
    return true;
}

static bool show_baseline(const Args *args, GString *out, GError **error)
{
    g_autofree char *text = store_get_setting(args->ws, BASELINE);
    g_string_append_printf(out, "%s\n", text ? text : AUTOMATIC);
    return true;
}

/* Any name is taken, since it may be chosen before it is measured. Reports warn of one unused. */
static bool store_baseline(const Args *args, const char *text, GError **error)
{
    g_autoptr(List) names = parse_baselines(text);
    g_autofree char *lines = list_join(names, "\n");
    if (!g_utf8_validate(text, -1, NULL) || names->len > MOST_BASELINES)
        return fail(error, EINVAL, "the baseline is up to %d lines of UTF-8, each naming a variant",
                    MOST_BASELINES);
    return store_set_setting(args->ws, BASELINE, names->len ? lines : NULL, error);
}

static bool answer_baseline(const Args *args, GString *out, GError **error)
{
    g_autofree char *text = g_strjoinv("\n", (char **)arg_words(args, "baseline"));
    if (arg_given(args, "baseline") && !store_baseline(args, text, error))
        return false;
    return show_baseline(args, out, error);
}

static List *result_sources(const Args *args)
{
    List *sources = list_new();
    g_ptr_array_add(sources, results_path(args->ws, NULL));
    return sources;
}

static List *report_sources(const Args *args)
{
    List *sources = result_sources(args);
    g_ptr_array_add(sources, path_join(args->ws->state, "settings", SETTINGS));
    return sources;
}

static List *list_results(const Args *args)
{
    g_autofree char *directory = results_path(args->ws, NULL);
    return directory_list(directory, "");
}

static char *result_file(const Args *args)
{
    return results_path(args->ws, arg_text(args, "result"));
}

static bool has_result(const Args *args, const char *name)
{
    g_autofree char *path = results_path(args->ws, name);
    return file_exists(path);
}

static List *list_cells(const Args *args, DigestCell cell)
{
    g_autoptr(ResultIndex) index = result_index_load(args->ws);
    return distinct_cells(index, cell);
}

static List *list_models(const Args *args)
{
    return list_cells(args, CELL_MODEL);
}

static List *list_variants(const Args *args)
{
    return list_cells(args, CELL_VARIANT);
}

static const Option filter_options[] = {
    {"model", OPTION_TEXT, POSITIONAL | REPEATED, "MODEL",
     "only these, by name or by a pattern such as 'mlp*'"},
    {"variant", OPTION_TEXT, REPEATED, "PATTERN", "only these variants"},
    {"backend", OPTION_TEXT, REPEATED, "PATTERN", "only these backends"},
    {"last", OPTION_INT, .value = "N", .help = "only the newest N results"},
    {0},
};

static const Option compare_options[] = {
    {"baseline", OPTION_TEXT, REPEATED, "NAME",
     "a variant, hw, label or job id to compare with; else as `results baseline` says"},
    {0},
};

static const Option baseline_options[] = {
    {"baseline", OPTION_TEXT, POSITIONAL | REPEATED, "NAME",
     "a variant, hw, label or job id, of which each table takes the first that it has; or `auto`"},
    {0},
};

static const Option csv_option[] = {{"csv", OPTION_FLAG, .help = "every column, for a spreadsheet"},
                                    {0}};

static const Option json_option[] = {
    {"json", OPTION_FLAG, .help = "for a program, with each variant's history"}, {0}};

static const Option output_option[] = {
    {"output", OPTION_OUTPUT, .value = "FILE",
     .help = "write it here and not to the output; FILE.csv gets the spreadsheet", .letter = 'o'},
    {0}};

static const Option job_option[] = {
    {"job", OPTION_TEXT, POSITIONAL, "JOB", "an id, a label or `last`", .fallback = "last"}, {0}};

static const Operation operations[] = {
    {"results list", "List results, oldest first", .options = {filter_options, csv_option},
     .answer = show_list},
    {"results compare", "Compare each model's variants: mean, spread and speed-up",
     .options = {filter_options, compare_options, gate_options, json_option},
     .answer = show_compare},
    {"results report", "Make one self-contained HTML page of comparisons and history",
     .options = {filter_options, compare_options, output_option}, .answer = answer_report},
    {"results baseline", "Show or choose what speed-ups are measured against", .flags = OP_ACTS,
     .options = {baseline_options}, .answer = answer_baseline},
    {0},
};

#define REPORT (VIEW_SLOW | VIEW_LIVE)

static const View views[] = {
    {"results", "Nothing but results, so that a watcher sees only those"},
    {"results/{result}", "ID.json: what that job measured, and what produced it",
     .file = result_file},
    {"reports", "What the results say, always up to date"},
    {"reports/compare", "Each model's variants: mean, spread, and speed-up; ~ is within the noise",
     show_compare, .flags = REPORT, .sources = report_sources},
    {"reports/results.csv", "Every measurement and what produced it, for a spreadsheet", show_csv,
     .flags = REPORT, .sources = result_sources},
    {"reports/index.html", "Comparisons, history and the hottest dispatches, for a browser",
     show_page, .flags = REPORT, .sources = report_sources},
    {"reports/baseline",
     "What speed-ups are measured against: a variant, hw, label or job id on each line, or `auto`",
     show_baseline, .store = store_baseline},
    {0},
};

static const Collection collections[] = {
    {"result", list_results, has_result, .sources = result_sources, .mirrors = true},
    {"model", list_models}, /* these are for shell completion */
    {"variant", list_variants},
    {"baseline", list_variants},
    {0},
};

const Subject results_subject = {
    .operations = operations, .views = views, .collections = collections};

static const Operation job_operations[] = {
    {"jobs profile", "Show the dispatches that a job measured, hottest first", "jobs/{job}/profile",
     .flags = OP_SLOW, .options = {job_option}, .answer = job_profile_show},
    {0},
};

const Subject profile_subject = {.operations = job_operations};
