#include "recipes/run/printed.h"

#include "recipes/run/run.h"

#include <math.h>

#define MOST_KEYS 5000
#define KEY_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_"
#define NS_PER_MS 1e6
#define LONGEST_MS 1e12

Printed *printed_new(void)
{
    return g_memdup2(
        &(Printed){json_object(), json_object(), json_object(), json_object(), json_object()},
        sizeof(Printed));
}

void printed_free(Printed *printed)
{
    json_decref(printed->stats);
    json_decref(printed->totals);
    json_decref(printed->reported);
    json_decref(printed->samples);
    json_decref(printed->dispatches);
    g_free(printed->csv_header);
    g_free(printed);
}

static bool has_room(const Json *object, const char *key)
{
    return *key && (json_object_size(object) < MOST_KEYS || json_object_get(object, key));
}

/* As Merlin reads it: with a dot a float, else an integer, else text. */
static void set_value(Json *object, const char *key, const char *text)
{
    char *end = NULL;
    gint64 whole = 0;
    double real = g_ascii_strtod(text, &end);
    if (!has_room(object, key))
        return;
    if (strchr(text, '.') && !*end && isfinite(real))
        json_object_set_new(object, key, json_real(real));
    else if (g_ascii_string_to_signed(text, 10, G_MININT64, G_MAXINT64, &whole, NULL))
        json_object_set_new(object, key, json_integer(whole));
    else
        json_set_text(object, key, text);
}

static void add_time(Json *samples, const char *name, const char *milliseconds)
{
    double value = g_ascii_strtod(milliseconds, NULL);
    if (value > 0 && value < LONGEST_MS && has_room(samples, name))
        samples_add(samples, name, value * NS_PER_MS);
}

static void take_stats(Printed *printed, char *fields)
{
    json_object_clear(printed->stats);
    for (char *value; (value = strsep(&fields, " \t"));) {
        const char *key = strsep(&value, "=");
        if (value) {
            set_value(printed->stats, key, value);
            set_value(printed->reported, key, value);
        }
    }
}

static void take_total(Printed *printed, char *key, const char *value)
{
    set_value(printed->totals, key, value);
    if (!printed->complete)
        return;
    set_value(printed->reported, key, value);
    if (g_str_has_suffix(key, "_ms")) {
        key[strlen(key) - strlen("_ms")] = '\0';
        add_time(printed->samples, key, value);
    }
}

/* `KEY: count=N avg=1.2ms ...` or `KEY target=CPU_P plan=1.0ms run_avg=1.2ms ...` */
static void take_dispatch(Printed *printed, char *line)
{
    char *counted = strstr(line, ": count="), *end = counted ? counted : strstr(line, " target=");
    const char *mean = end ? strstr(end, counted ? " avg=" : " run_avg=") : NULL;
    if (!mean)
        return;
    *end = '\0';
    add_time(printed->dispatches, line, strchr(mean, '=') + 1);
}

static void take_row(Printed *printed, const char *row)
{
    g_auto(GStrv) keys = g_strsplit(printed->csv_header, ",", -1);
    g_auto(GStrv) values = g_strsplit(row, ",", -1);
    for (int i = 0; keys[i] && values[i]; i++)
        set_value(printed->reported, keys[i], values[i]);
}

void printed_take_line(Printed *printed, const char *raw)
{
    g_autofree char *line = g_strstrip(g_utf8_make_valid(raw, -1));
    size_t key_length = strspn(line, KEY_CHARACTERS);
    char *equals = line + key_length + strspn(line + key_length, " \t");
    if (g_str_has_prefix(line, "[stats]")) {
        take_stats(printed, line + strlen("[stats]"));
    } else if (g_str_has_prefix(line, "Run complete")) {
        printed->complete = true;
    } else if (g_str_has_prefix(line, "CSV_HEADER,")) {
        g_free(printed->csv_header);
        printed->csv_header = g_strdup(strchr(line, ',') + 1);
    } else if (g_str_has_prefix(line, "CSV_ROW,") && printed->csv_header) {
        take_row(printed, strchr(line, ',') + 1);
    } else if (key_length && *equals == '=' && equals[1]) {
        line[key_length] = '\0';
        take_total(printed, line, g_strchug(equals + 1));
    } else if (printed->complete) {
        take_dispatch(printed, line);
    }
}
