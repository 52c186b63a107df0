#include "recipes/results/measurement.h"

#define LARGEST_NUMBER 1e30 /* so that no square overflows in a report */
#define LARGEST_WHOLE 9e18  /* that fits JSON's integers */

struct Timings {
    Measurements *in_order;
    GHashTable *by_name;
};

Measurement *measurement_new(const char *name, const char *unit, double mean)
{
    Measurement *measurement = g_new(Measurement, 1);
    *measurement = (Measurement){
        .name = g_strdup(name),
        .unit = g_strdup(unit),
        .mean = mean,
        .samples = g_array_new(FALSE, FALSE, sizeof(double)),
        .ops_per_cycle = NAN,
        .ordinal = NO_NUMBER,
        .workgroups = NO_NUMBER,
        .calls = NO_NUMBER,
        .total = NAN,
        .line = NO_NUMBER,
    };
    return measurement;
}

void measurement_free(Measurement *measurement)
{
    g_free(measurement->name);
    g_free(measurement->unit);
    g_free(measurement->file);
    g_array_unref(measurement->samples);
    g_free(measurement);
}

static double mean_of_samples(const Measurement *measurement)
{
    const GArray *samples = measurement->samples;
    double sum = 0;
    for (guint i = 0; i < samples->len; i++)
        sum += g_array_index(samples, double, i);
    return samples->len ? sum / samples->len : NAN;
}

Measurements *measurements_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)measurement_free);
}

double measurement_cost(const Measurement *measurement)
{
    return isnan(measurement->total) ? measurement->mean : measurement->total;
}

static int hottest_first(const void *one, const void *other)
{
    double a = measurement_cost(*(const Measurement *const *)one);
    double b = measurement_cost(*(const Measurement *const *)other);
    return (a < b) - (a > b);
}

void measurements_sort_hottest_first(Measurements *measurements)
{
    g_ptr_array_sort(measurements, hottest_first);
}

static double read_real(const Json *value)
{
    bool is_usable = json_is_number(value) && fabs(json_number_value(value)) < LARGEST_NUMBER;
    return is_usable ? json_number_value(value) : NAN;
}

int64_t number_or_none(const Json *value)
{
    return json_is_integer(value) ? json_integer_value(value) : NO_NUMBER;
}

YesOrNo yes_or_no_from_json(const Json *value)
{
    if (!json_is_boolean(value))
        return UNSTATED;
    return json_is_true(value) ? STATED_YES : STATED_NO;
}

Json *yes_or_no_to_json(YesOrNo answer)
{
    if (answer == UNSTATED)
        return NULL;
    return json_boolean(answer == STATED_YES);
}

static Measurement *measurement_from_json(const Json *object)
{
    Measurement *measurement =
        measurement_new(json_get_text(object, "name"), json_get_text(object, "unit"),
                        read_real(json_object_get(object, "mean")));
    const Json *samples = json_object_get(object, "samples");
    for (size_t i = 0; i < json_array_size(samples); i++) {
        double sample = read_real(json_array_get(samples, i));
        if (!isnan(sample))
            g_array_append_val(measurement->samples, sample);
    }
    if (isnan(measurement->mean))
        measurement->mean = mean_of_samples(measurement);
    measurement->ops_per_cycle = read_real(json_object_get(object, "ops_per_cycle"));
    measurement->ordinal = number_or_none(json_object_get(object, "ordinal"));
    measurement->workgroups = number_or_none(json_object_get(object, "workgroups"));
    measurement->calls = number_or_none(json_object_get(object, "calls"));
    measurement->total = read_real(json_object_get(object, "total"));
    measurement->line = number_or_none(json_object_get(object, "line"));
    measurement->file = g_strdup(json_string_value(json_object_get(object, "file")));
    measurement->vector = yes_or_no_from_json(json_object_get(object, "vector"));
    measurement->accelerator = yes_or_no_from_json(json_object_get(object, "accelerator"));
    return measurement;
}

Measurements *measurements_from_json(const Json *array)
{
    Measurements *measurements = measurements_new();
    for (size_t i = 0; i < json_array_size(array); i++) {
        Measurement *measurement = measurement_from_json(json_array_get(array, i));
        if (isnan(measurement->mean))
            measurement_free(measurement);
        else
            g_ptr_array_add(measurements, measurement);
    }
    return measurements;
}

/* A count is written without a fraction. */
static Json *write_number(const Measurement *measurement, double value)
{
    bool is_count = !streq(measurement->unit, UNIT_NS) && value == floor(value);
    if (is_count && fabs(value) < LARGEST_WHOLE)
        return json_integer((json_int_t)value);
    return json_real(value);
}

static void write_step(const Measurement *measurement, Json *object)
{
    if (measurement->calls != NO_NUMBER)
        json_set_int(object, "calls", measurement->calls);
    if (!isnan(measurement->total))
        json_object_set_new(object, "total", write_number(measurement, measurement->total));
    if (measurement->line != NO_NUMBER)
        json_set_int(object, "line", measurement->line);
    if (measurement->file)
        json_set_text(object, "file", measurement->file);
    if (measurement->vector != UNSTATED)
        json_object_set_new(object, "vector", yes_or_no_to_json(measurement->vector));
    if (measurement->accelerator != UNSTATED)
        json_object_set_new(object, "accelerator", yes_or_no_to_json(measurement->accelerator));
}

static Json *measurement_to_json(const Measurement *measurement)
{
    Json *samples = json_array();
    for (guint i = 0; i < measurement->samples->len; i++) {
        double sample = g_array_index(measurement->samples, double, i);
        json_array_append_new(samples, write_number(measurement, sample));
    }
    Json *object = json_object();
    json_set_text(object, "name", measurement->name);
    json_set_text(object, "unit", measurement->unit);
    json_object_set_new(object, "mean", write_number(measurement, measurement->mean));
    json_object_set_new(object, "samples", samples);
    if (!isnan(measurement->ops_per_cycle))
        json_set_real(object, "ops_per_cycle", measurement->ops_per_cycle);
    if (measurement->ordinal != NO_NUMBER)
        json_set_int(object, "ordinal", measurement->ordinal);
    if (measurement->workgroups != NO_NUMBER)
        json_set_int(object, "workgroups", measurement->workgroups);
    write_step(measurement, object);
    return object;
}

Json *measurements_to_json(const Measurements *measurements)
{
    Json *array = json_array();
    FOR_EACH (const Measurement, measurement, measurements)
        json_array_append_new(array, measurement_to_json(measurement));
    return array;
}

Timings *timings_new(void)
{
    Timings *timings = g_new(Timings, 1);
    timings->in_order = measurements_new();
    timings->by_name = g_hash_table_new(g_str_hash, g_str_equal);
    return timings;
}

void timings_free(Timings *timings)
{
    g_hash_table_unref(timings->by_name);
    g_ptr_array_unref(timings->in_order);
    g_free(timings);
}

void timings_add(Timings *timings, const char *name, double nanoseconds)
{
    Measurement *measurement = g_hash_table_lookup(timings->by_name, name);
    if (!measurement) {
        measurement = measurement_new(name, UNIT_NS, NAN);
        g_ptr_array_add(timings->in_order, measurement);
        g_hash_table_insert(timings->by_name, measurement->name, measurement);
    }
    g_array_append_val(measurement->samples, nanoseconds);
}

bool timings_have(const Timings *timings, const char *name)
{
    return g_hash_table_contains(timings->by_name, name);
}

guint timings_count_names(const Timings *timings)
{
    return timings->in_order->len;
}

void timings_move_to(Timings *timings, Measurements *measurements)
{
    FOR_EACH (Measurement, measurement, timings->in_order)
        measurement->mean = mean_of_samples(measurement);
    g_hash_table_remove_all(timings->by_name);
    g_ptr_array_extend_and_steal(measurements, timings->in_order);
    timings->in_order = measurements_new();
}
