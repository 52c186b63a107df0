#include "recipes/chipyard/run/uartlog.h"

#include "core/base/files.h"
#include "core/base/text.h"
#include "recipes/chipyard/run/ending.h"
#include "recipes/run/run.h"

#include <math.h>
#include <stdio.h>

#define LINE_KEPT 2048
#define NAME_KEPT 256
#define MODEL_ROW_FIELDS 8 /* model, variant, five samples and the mean */
#define MATMUL_ROW_FIELDS 4
#define EXIT_CODE "COMMAND_EXIT_CODE=\""
#define UTF16_MARK 0xFE /* and 0xFF; without those and its NULs, such a log is ASCII */

struct Uartlog {
    char line[LINE_KEPT];
    size_t length;
    size_t rows;
    Json *results;
    size_t first_of_run; /* among those */
    Json *run;           /* what holds for all the results of this simulation */
    Ending ending;       /* of this simulation */
    Json *part;          /* the result that is being read */
    Json *by_name;       /* its samples in nanoseconds */
    char dispatch[NAME_KEPT];
    bool dispatch_returned;
    bool is_recorded; /* by `script`, which has not said that it is done */
};

Uartlog *uartlog_new(void)
{
    Uartlog *log = g_new0(Uartlog, 1);
    log->results = json_array();
    log->run = json_object();
    log->by_name = json_object();
    return log;
}

void uartlog_free(Uartlog *log)
{
    json_decref(log->results);
    json_decref(log->run);
    json_decref(log->part);
    json_decref(log->by_name);
    g_free(log);
}

static Json *part(Uartlog *log)
{
    if (!log->part)
        log->part = json_pack("{s[]}", "measurements");
    return log->part;
}

static bool has_room(Uartlog *log)
{
    if (++log->rows > UARTLOG_MOST_ROWS)
        json_object_set_new(part(log), "truncated", json_true());
    return log->rows <= UARTLOG_MOST_ROWS;
}

static void set_name(Json *object, const char *key, const char *text)
{
    g_autofree char *name = text_one_line(text, NAME_KEPT);
    if (!json_object_get(object, key))
        json_set_text(object, key, name);
}

static int hottest_first(const void *one, const void *other)
{
    int64_t a = json_get_int(*(Json *const *)one, "mean");
    int64_t b = json_get_int(*(Json *const *)other, "mean");
    return (a < b) - (a > b);
}

static void sort_dispatches(Json *dispatches)
{
    g_autoptr(GPtrArray) sorted = g_ptr_array_new();
    for (size_t i = 0; i < json_array_size(dispatches); i++)
        g_ptr_array_add(sorted, json_incref(json_array_get(dispatches, i)));
    g_ptr_array_sort(sorted, hottest_first);
    FOR_EACH (Json, dispatch, sorted)
        json_array_set_new(dispatches, dispatch_index, dispatch);
}

static void end_part(Uartlog *log)
{
    if (!log->part)
        return;
    g_autoptr(Json) timed = samples_to_measurements(log->by_name);
    json_array_extend(json_object_get(log->part, "measurements"), timed);
    sort_dispatches(json_object_get(log->part, "dispatches"));
    if (*log->dispatch)
        json_object_update_new(log->part,
                               json_pack("{so sb}", "last_dispatch", json_text(log->dispatch),
                                         "last_dispatch_returned", log->dispatch_returned));
    if (json_array_size(log->results) < UARTLOG_MOST_ROWS)
        json_array_append(log->results, log->part);
    g_clear_pointer(&log->part, json_decref);
    json_object_clear(log->by_name);
    *log->dispatch = '\0';
}

/* A simulation that ended badly counts against its last program, whatever that reported. */
static void judge_last(const Uartlog *log, Json *result)
{
    const char *verdict = ending_verdict(&log->ending);
    ending_name_assertion(&log->ending, result);
    if (streq(json_get_text(result, "verdict"), "passed"))
        json_set_text(result, "verdict", verdict);
}

/* A program that began and did not end has not passed, even if the machine then stopped well. */
static void end_run(Uartlog *log)
{
    bool has_happened = log->is_recorded || log->ending.said;
    if (has_happened && log->first_of_run == json_array_size(log->results))
        part(log);
    end_part(log);
    ending_describe(&log->ending, log->run);
    for (; log->first_of_run < json_array_size(log->results); log->first_of_run++) {
        Json *result = json_array_get(log->results, log->first_of_run);
        json_object_update_missing(result, log->run);
        if (log->first_of_run == json_array_size(log->results) - 1)
            judge_last(log, result);
        if (json_is_false(json_object_get(result, "guest_reported")) &&
            streq(json_get_text(result, "verdict"), "passed"))
            json_set_text(result, "verdict", "unknown");
    }
    json_object_clear(log->run);
    log->ending = (Ending){0};
    log->is_recorded = false;
}

/* `2026-04-15 12:43:02-07:00 [COMMAND=...`; older versions write a date that is not read. */
static void take_start(Uartlog *log, char *rest)
{
    end_run(log);
    log->is_recorded = true;
    rest[strcspn(rest, "[")] = '\0';
    g_autoptr(GDateTime) began = g_date_time_new_from_iso8601(g_strstrip(rest), NULL);
    g_autofree char *time = began ? text_time(g_date_time_to_unix(began) * G_USEC_PER_SEC) : NULL;
    if (time)
        json_set_text(log->run, "time", time);
}

static void take_done(Uartlog *log, char *rest)
{
    const char *code = strstr(rest, EXIT_CODE);
    if (code)
        log->ending.status = (int)g_ascii_strtoll(code + strlen(EXIT_CODE), NULL, 10);
    end_run(log);
}

/* A simulator's first line. Its stderr may have overtaken it, but never with a pass. */
static void take_greeting(Uartlog *log, char *rest)
{
    if (log->part || streq(ending_verdict(&log->ending), "passed"))
        end_run(log);
}

static void take_model(Uartlog *log, char *rest)
{
    char *variant = strstr(rest, ", Variant: ");
    if (!variant)
        return;
    *variant = '\0';
    /* Without `script`, nothing else shows where the next run in a file begins. */
    if (!log->is_recorded && log->ending.said && json_object_get(log->part, "model") &&
        !json_object_get(log->part, "guest_reported"))
        end_run(log);
    set_name(part(log), "model", rest);
    set_name(part(log), "variant", variant + strlen(", Variant: "));
}

static void take_begin(Uartlog *log, char *rest)
{
    end_part(log);
    json_object_set_new(part(log), "guest_reported", json_false());
}

/* The whole command reports too, which matters if it failed or its programs did not report. The
 * machine is still alive, so any complaint before this line was a program's own. */
static void take_end(Uartlog *log, char *rest)
{
    guint64 status = 0;
    if (!g_ascii_string_to_unsigned(rest, 10, 0, G_MAXUINT8, &status, NULL))
        return;
    log->ending = (Ending){0};
    if (!status && !log->part && log->first_of_run < json_array_size(log->results))
        return;
    json_object_update_new(part(log),
                           json_pack("{ss si sb}", "verdict", status ? "failed" : "passed",
                                     "exit_code", (int)status, "guest_reported", true));
    end_part(log);
}

static Json *whole_number(const char *text)
{
    guint64 number = 0;
    return g_ascii_string_to_unsigned(text, 10, 0, G_MAXINT64, &number, NULL)
               ? json_integer((json_int_t)number)
               : NULL;
}

static Json *real_number(const char *text)
{
    char *end = NULL;
    double number = g_ascii_strtod(text, &end);
    return g_ascii_isdigit(*text) && !*end && isfinite(number) ? json_real(number) : NULL;
}

/* Takes `mean`, and gives NULL if there is none. */
static Json *add_cycles(Uartlog *log, const char *array, const char *name, Json *mean)
{
    g_autoptr(Json) owned = mean;
    if (!owned || !has_room(log))
        return NULL;
    Json *row = json_object();
    set_name(row, "name", name);
    json_object_update_new(
        row, json_pack("{ss sO s[O]}", "unit", "cycles", "mean", mean, "samples", mean));
    json_object_update_missing_new(part(log), json_pack("{s[]}", array));
    json_array_append_new(json_object_get(part(log), array), row);
    return row;
}

/* The first row names the result. One for another variant says so in its own name. */
static Json *add_benchmark(Uartlog *log, char **fields, const char *mean)
{
    g_autoptr(Json) number = whole_number(mean);
    if (!number)
        return NULL;
    set_name(part(log), "model", fields[0]);
    set_name(part(log), "variant", fields[1]);
    bool is_first_variant = streq(json_get_text(part(log), "variant"), fields[1]);
    g_autofree char *name = g_strjoin("/", fields[0], is_first_variant ? NULL : fields[1], NULL);
    return add_cycles(log, "measurements", name, g_steal_pointer(&number));
}

/* A terminal that wraps the line leaves at most a tenth of the mean. */
static bool is_cut_short(const char *mean, const Json *samples)
{
    for (size_t i = 0; i < json_array_size(samples); i++)
        if (json_number_value(json_array_get(samples, i)) < 5 * g_ascii_strtod(mean, NULL))
            return false;
    return json_array_size(samples);
}

/* The row has room for five samples, and the mean is of all that were taken. */
static void take_model_row(Uartlog *log, char **fields)
{
    g_autoptr(Json) samples = json_array();
    for (int i = 2; i < MODEL_ROW_FIELDS - 1; i++) {
        g_autoptr(Json) sample = whole_number(fields[i]);
        if (!sample)
            return;
        if (json_integer_value(sample))
            json_array_append(samples, sample);
    }
    if (is_cut_short(fields[MODEL_ROW_FIELDS - 1], samples))
        return;
    Json *row = add_benchmark(log, fields, fields[MODEL_ROW_FIELDS - 1]);
    if (row && json_array_size(samples))
        json_object_set(row, "samples", samples);
}

static GStrv split_row(const char *rest)
{
    GStrv fields = g_strsplit(rest, ",", -1);
    for (char **field = fields; *field; field++)
        g_strstrip(*field);
    return fields;
}

static void take_csv(Uartlog *log, char *rest)
{
    g_auto(GStrv) fields = split_row(rest);
    guint count = g_strv_length(fields);
    if (count > 2 && strchr(fields[2], '=')) {
        set_name(part(log), "model", fields[0]);
        for (char **field = fields + 2; *field; field++) {
            char *value = *field, *key = strsep(&value, "=");
            add_cycles(log, "measurements", key, value ? real_number(value) : NULL);
        }
    } else if (count == MODEL_ROW_FIELDS) {
        take_model_row(log, fields);
    } else if (count == MATMUL_ROW_FIELDS && strchr(fields[3], '.')) {
        g_autoptr(Json) rate = real_number(fields[3]);
        json_object_set(rate ? add_benchmark(log, fields, fields[2]) : NULL, "ops_per_cycle", rate);
    }
}

static void take_cyc(Uartlog *log, char *rest)
{
    g_auto(GStrv) fields = split_row(rest);
    if (g_strv_length(fields) != 4)
        return;
    g_autoptr(Json) ordinal = whole_number(fields[0]);
    g_autoptr(Json) workgroups = whole_number(fields[3]);
    Json *row = ordinal && workgroups
                    ? add_cycles(log, "dispatches", fields[1], whole_number(fields[2]))
                    : NULL;
    json_object_set(row, "ordinal", ordinal);
    json_object_set(row, "workgroups", workgroups);
}

/* `NAME/process_time/real_time  TIME UNIT  CPU UNIT  ITERATIONS`. Aggregates have a suffix. */
static void take_iree_row(Uartlog *log, char *rest)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    static const double scales[] = {1, 1e3, 1e6, 1e9};
    char name[NAME_KEPT], time[32], unit[4];
    if (sscanf(rest, "%255s %31s %3s", name, time, unit) != 3 ||
        !g_str_has_suffix(name, "/real_time") || !g_utf8_validate(name, -1, NULL))
        return;
    *strchr(name, '/') = '\0';
    g_autoptr(Json) number = real_number(time);
    for (size_t i = 0; number && i < G_N_ELEMENTS(units); i++) {
        double nanoseconds = json_real_value(number) * scales[i];
        if (!streq(unit, units[i]) || !isfinite(nanoseconds) || !has_room(log))
            continue;
        part(log);
        samples_add(log->by_name, name, nanoseconds);
    }
}

static void take_entered(Uartlog *log, char *rest)
{
    const char *symbol = strstr(rest, " sym=");
    if (!symbol)
        return;
    symbol += strlen(" sym=");
    g_strlcpy(log->dispatch, symbol, MIN(sizeof log->dispatch, strcspn(symbol, " ") + 1));
    log->dispatch_returned = false;
    part(log);
}

static void take_returned(Uartlog *log, char *rest)
{
    log->dispatch_returned = true;
}

static const struct {
    const char *prefix;
    void (*take)(Uartlog *log, char *rest);
} line_kinds[] = {
    {"[dc] ", take_returned},
    {"[dn] ", take_entered},
    {"CSV,", take_csv},
    {"CYC,", take_cyc},
    {"BM_", take_iree_row},
    {"Model: ", take_model},
    {GUEST_BEGIN, take_begin},
    {GUEST_END " ", take_end},
    {"Script started on ", take_start},
    {"Script done on ", take_done},
    {"Commencing simulation.", take_greeting},
    {"[UART] UART0 is here", take_greeting},
};

/* Without what a terminal's log and an editor add: a `[12:00:01]` in front, and a CR as `^M`. */
static char *trim(char *line)
{
    line += text_bom_length(line);
    if (*line == '[' && g_ascii_isdigit(line[1]) && strchr(line, ']'))
        line = strchr(line, ']') + 1;
    while (g_str_has_suffix(g_strchomp(line), "^M"))
        *strrchr(line, '^') = '\0';
    return line + strspn(line, " \t");
}

static void take_line(Uartlog *log)
{
    log->line[log->length] = '\0';
    log->length = 0;
    char *line = trim(log->line);
    for (size_t i = 0; i < G_N_ELEMENTS(line_kinds); i++) {
        const char *prefix = line_kinds[i].prefix;
        if (*line == *prefix && g_str_has_prefix(line, prefix)) {
            line_kinds[i].take(log, line + strlen(prefix));
            return;
        }
    }
    ending_read_line(&log->ending, line);
}

/* Removes `ESC [ ... letter` or `ESC ( B` from the end of the line so far, once it is whole. */
static void drop_colour(Uartlog *log)
{
    size_t at = log->length - 1;
    while (at && strchr("0123456789;?", log->line[at - 1]))
        at--;
    if (at >= 2 && strchr("[(", log->line[at - 1]) && log->line[at - 2] == '\033')
        log->length = at - 2;
}

void uartlog_feed(Uartlog *log, const char *bytes, size_t size)
{
    for (const char *at = bytes; at < bytes + size; at++) {
        if (*at == '\n' || *at == '\r') {
            if (log->length)
                take_line(log);
        } else if (*at && (guchar)*at < UTF16_MARK && log->length < LINE_KEPT - 1) {
            log->line[log->length++] = *at;
            if (*at == 'm' || *at == 'K' || *at == 'J' || *at == 'H' || *at == 'B')
                drop_colour(log);
        }
    }
}

void uartlog_feed_tail(Uartlog *log, const char *path, size_t size)
{
    g_autoptr(GString) end = file_read_end(path, size);
    uartlog_feed(log, end->str, end->len);
}

void uartlog_set_status(Uartlog *log, int status)
{
    log->ending.status = status;
    if (!json_array_size(log->results))
        part(log);
}

Json *uartlog_results(Uartlog *log)
{
    /* A recording that breaks off may do so in the middle of a number. */
    if (log->is_recorded && !g_strstr_len(log->line, (gssize)log->length, "Script done"))
        log->length = 0;
    take_line(log);
    end_run(log);
    return log->results;
}

void results_require_report(Json *results)
{
    Json *last = json_array_get(results, json_array_size(results) - 1);
    if (!json_object_get(last, "guest_reported") && streq(json_get_text(last, "verdict"), "passed"))
        json_set_text(last, "verdict", "unknown");
}

bool result_exit_is_accepted(const Json *result, const char *accepted)
{
    g_autofree char *code = g_strdup_printf("%" G_GINT64_FORMAT, json_get_int(result, "exit_code"));
    g_auto(GStrv) codes = g_strsplit(accepted ? accepted : "", ",", -1);
    bool has_timings = json_array_size(json_object_get(result, "measurements")) ||
                       json_array_size(json_object_get(result, "dispatches"));
    return has_timings && streq(json_get_text(result, "verdict"), "failed") &&
           !json_object_get(result, "assertion") && json_get_int(result, "exit_code") &&
           g_strv_contains((Words)codes, code);
}
