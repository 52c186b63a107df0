#include "recipes/results/digest.h"

#include "core/base/files.h"
#include "core/base/text.h"
#include "recipes/results/inferred.h"
#include "recipes/results/profile.h"
#include "recipes/results/search_summary.h"
#include "recipes/results/shapes.h"
#include "targets/iree/tool.h"

#define LONGEST_CELL 8000
#define LONGEST_DISPATCH_NAME 200
#define LONGEST_UNIT 20
#define HOTTEST_DISPATCHES 10
#define END "." /* the last cell, which a torn line lacks */
#define YEAR_9999 (INT64_C(253370764800) * G_USEC_PER_SEC)

const char *const digest_keys[DIGEST_CELLS] = {
    [CELL_JOB] = "job",
    [CELL_TIME] = "time",
    [CELL_MODEL] = "model",
    [CELL_VARIANT] = "variant",
    [CELL_BACKEND] = "backend",
    [CELL_HARDWARE] = "hardware",
    [CELL_VERDICT] = "verdict",
    [CELL_TRACED] = "traced",
    [CELL_ACCEPTED] = "accepted",
    [CELL_BUSY] = "busy",
    [CELL_CPU] = "cpu",
    [CELL_TARGET] = "target",
    [CELL_HW] = "hw",
    [CELL_LABEL] = "label",
    [CELL_COMPILER] = "compiler",
    [CELL_COMMIT] = "workspace_commit",
    [CELL_SOURCE] = "source",
    [CELL_MODEL_HASH] = "model_sha256",
    [CELL_ARTIFACT_HASH] = "artifact_sha256",
    [CELL_RUNTIME_HASH] = "runtime_sha256",
    [CELL_HARDWARE_HASH] = "hardware_sha256",
    [CELL_FLAGS] = "flags",
    [CELL_SHAPES] = "shapes",
    [CELL_MADE_UP_INPUTS] = "made_up_inputs",
    [CELL_DEVICE] = "device",
    [CELL_REFERENCE] = "reference",
    [CELL_DIFFERENCE] = "difference",
    [CELL_UNCHECKED] = "unchecked",
    [CELL_LARGEST_ERROR] = "largest_error",
    [CELL_COSINE] = "cosine",
    [CELL_NON_FINITE] = "non_finite",
    [CELL_PEAK_MEMORY] = "peak_memory",
    [CELL_MODULE_SIZE] = "module_size",
    [CELL_MEMORY] = "memory",
    [CELL_START_UP] = "start_up",
    [CELL_RUNTIME] = "runtime",
    [CELL_ONLY_DISPATCH] = "only_dispatch",
    [CELL_PROCESSOR_WORD] = "processor_word",
    [CELL_VECTOR] = "vector",
    [CELL_ACCELERATOR] = "accelerator",
    [CELL_WORKAROUND] = "workaround",
    [CELL_FAULT] = "fault",
    [CELL_LOCATED] = "located",
    [CELL_DISPATCHES] = "dispatches",
};

const char *const measurement_digest_keys[MEASUREMENT_CELLS] = {
    [MEASUREMENT_NAME] = "measurement", [MEASUREMENT_UNIT] = "unit", [MEASUREMENT_MEAN] = "mean",
    [MEASUREMENT_STDEV] = "stdev",      [MEASUREMENT_MIN] = "min",   [MEASUREMENT_MAX] = "max",
    [MEASUREMENT_COUNT] = "samples",
};

static void add_cell(GString *out, const char *text)
{
    g_autofree char *clean = text_one_line(text ? text : "", LONGEST_CELL);
    g_string_append(out, g_strstrip(clean));
    g_string_append_c(out, '\t');
}

static void add_measurement(GString *out, const Measurement *measurement)
{
    const GArray *samples = measurement->samples;
    Summary summary = summary_of((const double *)(void *)samples->data, samples->len);
    add_cell(out, measurement->name);
    add_cell(out, measurement->unit);
    g_string_append_printf(out, "%.13g\t", measurement->mean);
    if (samples->len > 1)
        g_string_append_printf(out, "%.9g\t%.13g\t%.13g\t", summary.stdev, summary.min,
                               summary.max);
    else
        g_string_append(out, "\t\t\t");
    g_string_append_printf(out, "%u\t", samples->len);
}

static Json *dispatch_row(const Measurement *dispatch)
{
    g_autofree char *name = text_one_line(dispatch->name, LONGEST_DISPATCH_NAME);
    if (dispatch->calls == NO_NUMBER)
        return json_pack("[sf]", name, measurement_cost(dispatch));
    g_autofree char *line = profile_line_of(dispatch);
    return json_pack("[sfIs?s?]", name, measurement_cost(dispatch), (json_int_t)dispatch->calls,
                     profile_code_of(dispatch), line);
}

static char *dispatches_cell(const Result *result)
{
    g_autoptr(Profile) profile = profile_of(result);
    if (!profile)
        return NULL;
    g_autoptr(Json) hottest = json_array();
    g_autofree char *unit = text_one_line(profile->unit, LONGEST_UNIT);
    g_autoptr(Json) cell = json_object();
    json_set_text(cell, "unit", unit);
    json_set_text(cell, "profile", profile->kind);
    json_set_bool(cell, "shares", profile->has_shares);
    json_set_int(cell, "count", profile->rows->len);
    json_set_real(cell, "total", profile->sum);
    json_set_value(cell, "hottest", hottest);
    for (guint i = 0; i < MIN(profile->rows->len, HOTTEST_DISPATCHES); i++)
        json_array_append_new(hottest, dispatch_row(profile->rows->pdata[i]));
    return json_dumps(cell, JSON_COMPACT | JSON_REAL_PRECISION(6));
}

/* A result without a sensible time has its file's. */
static char *time_cell(const Result *result, const char *path)
{
    int64_t time = text_parse_time(result->time);
    return text_time(time > 0 && time < YEAR_9999 ? time : file_time(path));
}

static const char *truth_cell(bool value)
{
    return value ? "true" : "false";
}

static const char *yes_or_no_cell(YesOrNo answer)
{
    return answer == UNSTATED ? NULL : truth_cell(answer == STATED_YES);
}

static char *word_cell(int64_t word)
{
    return word == NO_NUMBER || !word ? NULL : g_strdup_printf("0x%" G_GINT64_MODIFIER "x", word);
}

static char *whole_cell(int64_t number)
{
    return number == NO_NUMBER ? NULL : g_strdup_printf("%" G_GINT64_FORMAT, number);
}

static char *real_cell(double number)
{
    return isnan(number) ? NULL : g_strdup_printf("%.9g", number);
}

static char *shapes_cell(const List *shapes)
{
    if (!shapes)
        return NULL;
    return shapes->len ? list_join(shapes, " ") : g_strdup(NO_INPUTS);
}

static bool has_failed(const Result *result)
{
    if (result->check.difference)
        return true;
    return result->verdict != VERDICT_PASSED && result->verdict != VERDICT_UNKNOWN &&
           !result->accepted;
}

/* On bare metal, the player's counts are the same with and without a profile. */
static bool paid_for_profile(const Result *result)
{
    const Measurement *first = array_item(result->dispatches, 0);
    return result_is_players(result) && first && streq(first->unit, UNIT_NS);
}

/* Sets the cells whose text has to be made, and which the caller frees. */
static void make_cells(char **cells, const Result *result, const char *path)
{
    char *made[DIGEST_CELLS] = {
        [CELL_JOB] = whole_cell(result->job == NO_NUMBER ? 0 : result->job),
        [CELL_TIME] = time_cell(result, path),
        [CELL_FLAGS] = result->flags ? text_join_words(list_words(result->flags)) : NULL,
        [CELL_DISPATCHES] = dispatches_cell(result),
        [CELL_SEARCH] = search_summary_abridge(result->search, LONGEST_CELL),
        [CELL_SHAPES] = shapes_cell(result->shapes),
        [CELL_LARGEST_ERROR] = real_cell(result->check.largest_error),
        [CELL_COSINE] = real_cell(result->check.cosine),
        [CELL_NON_FINITE] = whole_cell(result->check.non_finite),
        [CELL_PEAK_MEMORY] = whole_cell(result->peak_memory),
        [CELL_MODULE_SIZE] = whole_cell(result->module_size),
        [CELL_MEMORY] = whole_cell(result->memory),
        [CELL_START_UP] = whole_cell(result->start_up),
        [CELL_PROCESSOR_WORD] = word_cell(result->processor_word),
        [CELL_DIMENSIONS] = shapes_dimensions(result->shapes),
        [CELL_PLAIN_VARIANT] = infer_plain_variant(result),
        [CELL_CONDITIONS] = infer_conditions(result),
        [CELL_COMPILE] = infer_compile(result),
    };
    memcpy((void *)cells, (const void *)made, sizeof made);
}

static void add_result(GString *out, const Result *result, const char *path, const char *problem)
{
    const Hardware *hardware = &result->hardware;
    const char *bitstream = hardware->bitstream_sha256;
    char *made[DIGEST_CELLS];
    make_cells(made, result, path);
    const char *borrowed[DIGEST_CELLS] = {
        [CELL_MODEL] = result->model,
        [CELL_VARIANT] = result->variant && *result->variant ? result->variant : "default",
        [CELL_BACKEND] = result->backend,
        [CELL_HARDWARE] = hardware->name,
        [CELL_VERDICT] = verdict_names[result->verdict],
        [CELL_TRACED] = truth_cell(result->traced),
        [CELL_ACCEPTED] = truth_cell(result->accepted),
        [CELL_BUSY] = truth_cell(result_was_busy(result)),
        [CELL_CPU] = hardware->cpu,
        [CELL_TARGET] = result->target,
        [CELL_HW] = result->hw,
        [CELL_LABEL] = result->label,
        [CELL_COMPILER] = result->compiler,
        [CELL_COMMIT] = result->workspace_commit,
        [CELL_SOURCE] = result->source,
        [CELL_MODEL_HASH] = result->model_sha256,
        [CELL_ARTIFACT_HASH] = result->artifact_sha256,
        [CELL_RUNTIME_HASH] = result_tool_hash(result, IREE_BENCHMARK),
        [CELL_HARDWARE_HASH] = bitstream ? bitstream : hardware->simulator_sha256,
        [CELL_MADE_UP_INPUTS] = result->shapes ? truth_cell(result->made_up_inputs) : NULL,
        [CELL_DEVICE] = result->device,
        [CELL_REFERENCE] = result_reference(result),
        [CELL_DIFFERENCE] = result->check.difference,
        [CELL_UNCHECKED] = result->unchecked,
        [CELL_RUNTIME] = result->runtime,
        [CELL_ONLY_DISPATCH] = result->only_dispatch,
        [CELL_VECTOR] = yes_or_no_cell(result->vector),
        [CELL_ACCELERATOR] = yes_or_no_cell(result->accelerator),
        [CELL_WORKAROUND] = result->workaround,
        [CELL_FAULT] = result->fault,
        [CELL_LOCATED] = result->located,
        [CELL_BY_PLAYER] = truth_cell(result_is_players(result)),
        [CELL_PROFILED] = truth_cell(paid_for_profile(result)),
        [CELL_FAILED] = truth_cell(has_failed(result)),
        [CELL_CHECKED] = truth_cell(result_was_checked(result)),
        [CELL_WRONG_OUTPUTS] = truth_cell(result->check.difference != NULL),
        [CELL_PROGRAM] = truth_cell(infer_is_program(result)),
        [CELL_GIVEN_NAME] = truth_cell(infer_has_given_name(result)),
        [CELL_PROBLEM] = problem,
    };
    for (int cell = 0; cell < DIGEST_CELLS; cell++) {
        add_cell(out, made[cell] ? made[cell] : borrowed[cell]);
        g_free(made[cell]);
    }
}

/* Reports name the file themselves, so `PATH: why` becomes `why`, and `PATH:3: why` becomes
 * `line 3: why`. */
static char *without_path(const char *message, const char *path)
{
    const char *named = strstr(message, path);
    if (!named)
        return g_strdup(message);
    const char *after = named + strlen(path);
    bool has_line = after[0] && g_ascii_isdigit(after[1]);
    return g_strconcat(has_line ? "line " : "", after + strspn(after, ": "), NULL);
}

void digest_append(GString *out, const char *path)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Json) stored = json_read_file(path, &error);
    g_autoptr(Result) result = result_from_json(stored);
    g_autofree char *problem = NULL;
    if (error)
        problem = without_path(error->message, path);
    else if (!result->model)
        problem = g_strdup("it names no `model`");

    add_result(out, result, path, problem);
    FOR_EACH (const Measurement, measurement, result->measurements)
        add_measurement(out, measurement);
    if (!result->measurements->len)
        for (int cell = 0; cell < MEASUREMENT_CELLS; cell++)
            add_cell(out, NULL);
    g_string_append(out, END);
}

/* Gives the first cell of the line, and moves past it. A line that has ended gives empty cells. */
static const char *cut_cell(char **line)
{
    char *cell = *line;
    char *end = strchrnul(cell, '\t');
    *line = *end ? end + 1 : end;
    *end = '\0';
    return cell;
}

static size_t count_cells(const char *line)
{
    size_t count = 0;
    for (const char *at = line; *at; at++)
        count += *at == '\t';
    return count;
}

static bool is_true(const Digest *digest, DigestCell cell)
{
    return digest->cell[cell][0] == truth_cell(true)[0];
}

static void read_values(Digest *digest)
{
    digest->stem = digest->cell[CELL_MODEL];
    digest->job = g_ascii_strtoll(digest->cell[CELL_JOB], NULL, 10);
    digest->is_traced = is_true(digest, CELL_TRACED);
    digest->is_players = is_true(digest, CELL_BY_PLAYER);
    digest->lacks_accelerator = streq(digest->cell[CELL_ACCELERATOR], truth_cell(false));
    digest->is_accepted = is_true(digest, CELL_ACCEPTED);
    digest->was_busy = is_true(digest, CELL_BUSY);
    digest->has_failed = is_true(digest, CELL_FAILED);
    digest->was_checked = is_true(digest, CELL_CHECKED);
    digest->has_independent_check =
        digest->was_checked && !streq(digest->cell[CELL_REFERENCE], REFERENCE_IREE);
    digest->has_wrong_outputs = is_true(digest, CELL_WRONG_OUTPUTS);
    digest->is_program = is_true(digest, CELL_PROGRAM);
    digest->lacks_shapes = !digest->is_program && !*digest->cell[CELL_DIMENSIONS];
    digest->has_given_name = is_true(digest, CELL_GIVEN_NAME);
}

Digest *digest_parse(char *line)
{
    Digest head = {0};
    for (int cell = 0; cell < DIGEST_CELLS; cell++)
        head.cell[cell] = cut_cell(&line);
    size_t cells_left = count_cells(line);
    if (cells_left % MEASUREMENT_CELLS || !g_str_has_suffix(line, "\t" END))
        return NULL;
    read_values(&head);
    head.measurement_count = cells_left / MEASUREMENT_CELLS;

    Digest *digest = g_malloc(sizeof(Digest) + head.measurement_count * sizeof(MeasurementDigest));
    *digest = head;
    for (size_t i = 0; i < digest->measurement_count; i++) {
        MeasurementDigest *measurement = &digest->measurements[i];
        measurement->result = digest;
        for (int cell = 0; cell < MEASUREMENT_CELLS; cell++)
            measurement->cell[cell] = cut_cell(&line);
    }
    return digest;
}

bool same_cell(const Digest *a, const Digest *b, DigestCell cell)
{
    return *a->cell[cell] && streq(a->cell[cell], b->cell[cell]);
}

bool cells_differ(const Digest *a, const Digest *b, DigestCell cell)
{
    return *a->cell[cell] && *b->cell[cell] && !streq(a->cell[cell], b->cell[cell]);
}

bool measurement_digest_is_empty(const MeasurementDigest *measurement)
{
    return !*measurement->cell[MEASUREMENT_MEAN];
}

double measurement_digest_number(const MeasurementDigest *measurement, MeasurementCell cell)
{
    return g_ascii_strtod(measurement->cell[cell], NULL);
}
