#include "recipes/run/output/benchmark.h"

#include <stdio.h>

/* NAN for a unit that is none of Google Benchmark's. */
static double in_nanoseconds(double time, const char *unit)
{
    static const struct {
        const char *name;
        double nanoseconds;
    } units[] = {{"ns", 1}, {"us", 1e3}, {"ms", 1e6}, {"s", 1e9}};
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++)
        if (streq(unit, units[i].name))
            return time * units[i].nanoseconds;
    return NAN;
}

/* From BM_FUNCTION/process_time/real_time. */
static char *function_of(const char *name)
{
    if (!name)
        return g_strdup("unnamed");
    if (g_str_has_prefix(name, BENCHMARK_ROW))
        name += strlen(BENCHMARK_ROW);
    return g_strndup(name, strcspn(name, "/"));
}

Measurements *benchmark_read_report(const char *printed, GError **error)
{
    const char *start = strchr(printed, '{');
    g_autoptr(Json) report = start ? json_loads(start, JSON_DISABLE_EOF_CHECK, NULL) : NULL;
    g_autoptr(Timings) timings = timings_new();
    const Json *rows = json_object_get(report, "benchmarks");
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const Json *row = json_array_get(rows, i);
        g_autofree char *function = function_of(json_get_text(row, "name"));
        if (json_is_true(json_object_get(row, "error_occurred"))) {
            fail(error, EIO, "%s failed: %s", function, json_get_text(row, "error_message"));
            return NULL;
        }
        double time = in_nanoseconds(json_number_value(json_object_get(row, "real_time")),
                                     json_get_text(row, "time_unit"));
        if (streq(json_get_text(row, "run_type"), "iteration") && time > 0 && isfinite(time))
            timings_add(timings, function, time);
    }
    Measurements *measurements = measurements_new();
    timings_move_to(timings, measurements);
    return measurements;
}

/* `BM_FUNCTION/process_time/real_time  TIME UNIT  CPU UNIT  ITERATIONS`. The name of an aggregate,
 * such as a mean, has a further suffix. */
char *benchmark_read_row(const char *line, double *nanoseconds)
{
    char name[256];
    char time[32];
    char unit[4];
    if (sscanf(line, "%255s %31s %3s", name, time, unit) != 3)
        return NULL;
    if (!g_str_has_suffix(name, "/real_time") || !g_utf8_validate(name, -1, NULL))
        return NULL;
    char *end = NULL;
    *nanoseconds = in_nanoseconds(g_ascii_strtod(time, &end), unit);
    if (!g_ascii_isdigit(*time) || *end || !isfinite(*nanoseconds))
        return NULL;
    return function_of(name);
}
