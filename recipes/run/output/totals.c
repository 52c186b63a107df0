#include "recipes/run/output/totals.h"

#define MOST_KEYS 5000
#define KEY_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_"
#define NS_PER_MS 1e6
#define LONGEST_MS 1e12

Totals *totals_new(void)
{
    Totals *totals = g_new(Totals, 1);
    *totals = (Totals){
        .stats = json_object(),
        .pairs = json_object(),
        .reported = json_object(),
        .times = timings_new(),
        .dispatches = timings_new(),
    };
    return totals;
}

void totals_free(Totals *totals)
{
    json_decref(totals->stats);
    json_decref(totals->pairs);
    json_decref(totals->reported);
    timings_free(totals->times);
    timings_free(totals->dispatches);
    g_free(totals->csv_header);
    g_free(totals);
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

static void add_time(Timings *timings, const char *name, const char *milliseconds)
{
    double value = g_ascii_strtod(milliseconds, NULL);
    bool fits = timings_count_names(timings) < MOST_KEYS || timings_have(timings, name);
    if (*name && fits && value > 0 && value < LONGEST_MS)
        timings_add(timings, name, value * NS_PER_MS);
}

static void take_stats(Totals *totals, char *fields)
{
    json_object_clear(totals->stats);
    for (char *value; (value = strsep(&fields, " \t"));) {
        const char *key = strsep(&value, "=");
        if (value) {
            set_value(totals->stats, key, value);
            set_value(totals->reported, key, value);
        }
    }
}

static void take_total(Totals *totals, char *key, const char *value)
{
    set_value(totals->pairs, key, value);
    if (!totals->is_complete)
        return;
    set_value(totals->reported, key, value);
    if (g_str_has_suffix(key, "_ms")) {
        key[strlen(key) - strlen("_ms")] = '\0';
        add_time(totals->times, key, value);
    }
}

/* `KEY: count=N avg=1.2ms ...` or `KEY target=CPU_P plan=1.0ms run_avg=1.2ms ...` */
static void take_dispatch(Totals *totals, char *line)
{
    const char *mean_key = " avg=";
    char *end = strstr(line, ": count=");
    if (!end) {
        mean_key = " run_avg=";
        end = strstr(line, " target=");
    }
    const char *mean = end ? strstr(end, mean_key) : NULL;
    if (!mean)
        return;
    *end = '\0';
    add_time(totals->dispatches, line, strchr(mean, '=') + 1);
}

static void take_row(Totals *totals, const char *row)
{
    g_auto(GStrv) keys = g_strsplit(totals->csv_header, ",", -1);
    g_auto(GStrv) values = g_strsplit(row, ",", -1);
    for (int i = 0; keys[i] && values[i]; i++)
        set_value(totals->reported, keys[i], values[i]);
}

void totals_take_line(Totals *totals, const char *raw)
{
    g_autofree char *line = g_strstrip(g_utf8_make_valid(raw, -1));
    size_t key_length = strspn(line, KEY_CHARACTERS);
    char *equals = line + key_length + strspn(line + key_length, " \t");
    if (g_str_has_prefix(line, "[stats]")) {
        take_stats(totals, line + strlen("[stats]"));
    } else if (g_str_has_prefix(line, "Run complete")) {
        totals->is_complete = true;
    } else if (g_str_has_prefix(line, "CSV_HEADER,")) {
        g_free(totals->csv_header);
        totals->csv_header = g_strdup(strchr(line, ',') + 1);
    } else if (g_str_has_prefix(line, "CSV_ROW,") && totals->csv_header) {
        take_row(totals, strchr(line, ',') + 1);
    } else if (key_length && *equals == '=' && equals[1]) {
        line[key_length] = '\0';
        take_total(totals, line, g_strchug(equals + 1));
    } else if (totals->is_complete) {
        take_dispatch(totals, line);
    }
}
