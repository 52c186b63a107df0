#include "recipes/results/digest.h"

#include "core/base/files.h"
#include "core/base/json.h"
#include "core/base/text.h"
#include "targets/iree/tool.h"

#include <math.h>

#define LONGEST_CELL 8000
#define LONGEST_DISPATCH_NAME 200
#define LARGEST_NUMBER 1e30 /* so that no square overflows */
#define END "."             /* which a torn line lacks */
#define YEAR_9999 (INT64_C(253370764800) * G_USEC_PER_SEC)

const char *const result_keys[DIGEST_CELLS] = {
    [R_JOB] = "job",
    [R_TIME] = "time",
    [R_MODEL] = "model",
    [R_VARIANT] = "variant",
    [R_BACKEND] = "backend",
    [R_HARDWARE] = "hardware",
    [R_VERDICT] = "verdict",
    [R_TRACED] = "traced",
    [R_ACCEPTED] = "accepted",
    [R_BUSY] = "busy",
    [R_CPU] = "cpu",
    [R_TARGET] = "target",
    [R_HW] = "hw",
    [R_LABEL] = "label",
    [R_COMPILER] = "compiler",
    [R_COMMIT] = "workspace_commit",
    [R_SOURCE] = "source",
    [R_MODEL_HASH] = "model_sha256",
    [R_ARTIFACT_HASH] = "artifact_sha256",
    [R_RUNTIME_HASH] = "runtime_sha256",
    [R_HARDWARE_HASH] = "hardware_sha256",
    [R_FLAGS] = "flags",
    [R_DISPATCHES] = "dispatches",
};

const char *const measure_keys[MEASURE_CELLS] = {"measurement", "unit", "mean",   "stdev",
                                                 "min",         "max",  "samples"};

static const char *const fallbacks[DIGEST_CELLS] = {
    [R_VARIANT] = "default", [R_VERDICT] = "unknown"};

static void add_cell(GString *out, const char *text)
{
    g_autofree char *clean = text_one_line(text ? text : "", LONGEST_CELL);
    g_string_append_c(g_string_append(out, g_strstrip(clean)), '\t');
}

static bool is_number(const Json *value)
{
    return json_is_number(value) && fabs(json_number_value(value)) < LARGEST_NUMBER;
}

/* False if it has neither a mean nor a sample. */
static bool summarise(const Json *measurement, Summary *summary)
{
    const Json *samples = json_object_get(measurement, "samples"),
               *mean = json_object_get(measurement, "mean");
    g_autofree double *values = g_new(double, json_array_size(samples));
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(samples); i++)
        if (is_number(json_array_get(samples, i)))
            values[count++] = json_number_value(json_array_get(samples, i));
    *summary = summary_of(values, count);
    if (is_number(mean))
        summary->mean = json_number_value(mean);
    return count || is_number(mean);
}

static bool add_measure(GString *out, const Json *measurement)
{
    Summary summary;
    if (!summarise(measurement, &summary))
        return false;
    add_cell(out, json_get_text(measurement, "name"));
    add_cell(out, json_get_text(measurement, "unit"));
    g_string_append_printf(out, "%.13g\t", summary.mean);
    if (summary.count > 1)
        g_string_append_printf(out, "%.9g\t%.13g\t%.13g\t", summary.stdev, summary.min,
                               summary.max);
    else
        g_string_append(out, "\t\t\t");
    g_string_append_printf(out, "%.0f\t", summary.count);
    return true;
}

/* They come hottest first. Any in another unit than the first are left out. */
static char *digest_dispatches(const Json *dispatches)
{
    const char *unit = json_get_text(json_array_get(dispatches, 0), "unit");
    g_autoptr(Json) hottest = json_array();
    double total = 0;
    int count = 0;
    for (size_t i = 0; i < json_array_size(dispatches); i++) {
        const Json *dispatch = json_array_get(dispatches, i);
        const char *name = json_get_text(dispatch, "name");
        Summary summary;
        if (!name || !streq(json_get_text(dispatch, "unit"), unit) ||
            !summarise(dispatch, &summary))
            continue;
        total += summary.mean;
        g_autofree char *shown = text_one_line(name, LONGEST_DISPATCH_NAME);
        if (count++ < HOTTEST_DISPATCHES)
            json_array_append_new(hottest, json_pack("[sf]", shown, summary.mean));
    }
    g_autofree char *short_unit = text_one_line(unit ? unit : "", 20);
    g_autoptr(Json) whole = json_pack("{ss si sf sO}", "unit", short_unit, "count", count, "total",
                                      total, "hottest", hottest);
    return count ? json_dumps(whole, JSON_COMPACT | JSON_REAL_PRECISION(6)) : NULL;
}

static char *problem_of(const Json *result, const GError *error, const char *path)
{
    const char *named = error ? strstr(error->message, path) : NULL;
    const char *after = named ? named + strlen(path) : NULL;
    if (error)
        return g_strconcat(after && g_ascii_isdigit(after[1]) ? "line " : "",
                           after ? after + strspn(after, ": ") : error->message, NULL);
    return json_get_text(result, "model") ? NULL : g_strdup("it names no `model`");
}

static char *make_cell(DigestCell cell, const Json *result, const char *path)
{
    const Json *hardware = json_object_get(result, "hardware");
    switch (cell) {
    case R_JOB:
        return g_strdup_printf("%" G_GINT64_FORMAT, json_get_int(result, "job"));
    case R_TIME: {
        int64_t time = text_parse_time(json_get_text(result, "time"));
        return text_time(time > 0 && time < YEAR_9999 ? time : file_time(path));
    }
    case R_HARDWARE:
        return g_strdup(json_is_string(hardware) ? json_string_value(hardware)
                                                 : json_get_text(hardware, "name"));
    case R_CPU:
        return g_strdup(json_get_text(hardware, "cpu"));
    case R_TRACED:
    case R_ACCEPTED:
        return g_strdup(json_is_true(json_object_get(result, result_keys[cell])) ? "true"
                                                                                 : "false");
    case R_BUSY: {
        double cores = json_number_value(json_object_get(hardware, "cores")),
               load = json_number_value(json_object_get(result, "load"));
        return g_strdup(cores > 0 && load > cores ? "true" : "false");
    }
    case R_RUNTIME_HASH:
        return g_strdup(json_get_text(
            json_object_get(json_object_get(result, "tools"), IREE_BENCHMARK), "sha256"));
    case R_HARDWARE_HASH: {
        const char *bitstream = json_get_text(hardware, "bitstream_sha256");
        return g_strdup(bitstream ? bitstream : json_get_text(hardware, "simulator_sha256"));
    }
    case R_FLAGS: {
        g_autoptr(List) flags = json_to_list(json_object_get(result, "flags"));
        return text_join_words(list_words(flags));
    }
    case R_CHECK: {
        const Json *check = json_object_get(result, "check");
        return g_strdup(!check ? NULL : json_get_text(check, "difference") ? "wrong" : "right");
    }
    case R_DISPATCHES:
        return digest_dispatches(json_object_get(result, "dispatches"));
    default: {
        const char *text = json_get_text(result, result_keys[cell]);
        return g_strdup(text && *text ? text : fallbacks[cell]);
    }
    }
}

void digest_append(GString *out, const char *path)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Json) result = json_read_file(path, &error);
    for (DigestCell cell = 0; cell < DIGEST_CELLS; cell++) {
        g_autofree char *text =
            cell == R_PROBLEM ? problem_of(result, error, path) : make_cell(cell, result, path);
        add_cell(out, text);
    }
    const Json *measurements = json_object_get(result, "measurements");
    bool has_any = false;
    for (size_t i = 0; i < json_array_size(measurements); i++)
        has_any |= add_measure(out, json_array_get(measurements, i));
    for (int cell = 0; !has_any && cell < MEASURE_CELLS; cell++)
        add_cell(out, NULL);
    g_string_append(out, END);
}

static const char *cut_cell(char **line)
{
    char *cell = *line, *end = strchrnul(cell, '\t');
    *line = end + (*end != '\0');
    *end = '\0';
    return cell;
}

Digest *digest_parse(char *line)
{
    Digest head = {0};
    for (int cell = 0; cell < DIGEST_CELLS; cell++)
        head.cell[cell] = cut_cell(&line);
    size_t cells = 0;
    for (const char *at = line; *at; at++)
        cells += *at == '\t';
    if (cells % MEASURE_CELLS || !g_str_has_suffix(line, "\t" END))
        return NULL;
    head.count = cells / MEASURE_CELLS;
    head.stem = head.cell[R_MODEL];
    head.job = g_ascii_strtoll(head.cell[R_JOB], NULL, 10);
    head.has_failed = !g_strv_contains(WORDS("passed", "unknown"), head.cell[R_VERDICT]) &&
                      !streq(head.cell[R_ACCEPTED], "true");
    Digest *result = g_malloc(sizeof(Digest) + head.count * sizeof(MeasurementDigest));
    *result = head;
    for (MeasurementDigest *measure = result->measures; measure < result->measures + head.count;
         measure++) {
        measure->result = result;
        for (int cell = 0; cell < MEASURE_CELLS; cell++)
            measure->cell[cell] = cut_cell(&line);
    }
    return result;
}

bool measure_is_empty(const MeasurementDigest *measure)
{
    return !*measure->cell[M_MEAN];
}

double measure_number(const MeasurementDigest *measure, MeasureCell cell)
{
    return g_ascii_strtod(measure->cell[cell], NULL);
}
