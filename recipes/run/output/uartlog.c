#include "recipes/run/output/uartlog.h"

#include "core/base/files.h"
#include "core/base/text.h"
#include "recipes/player/program/image.h"
#include "recipes/run/output/ending.h"
#include "recipes/run/output/markers.h"
#include "recipes/run/output/printout.h"
#include "recipes/run/output/receiver.h"
#include "targets/iree/compatibility.h"

#include <stdio.h>

#define LONGEST_LINE 2048
#define EXIT_CODE "COMMAND_EXIT_CODE=\""
#define UTF16_MARK 0xFE /* and 0xFF; without those and its NULs, such a log is ASCII */

struct Uartlog {
    char line[LONGEST_LINE];
    size_t length;
    bool awaits_newline; /* that ends a message of the kernel's, after which the line goes on */
    size_t row_count;
    Receiver receiver;
    bool requires_report;
    bool has_status; /* of a simulator that was started here, so there was a simulation */
    GPtrArray *outcomes;

    /* The simulation that is being read. */
    guint first_outcome;
    Ending ending;
    char *time;
    bool is_recorded; /* by `script`, which has not said that it is done */

    /* The run that is being read. It counts only once the log has said something of it. */
    Outcome *outcome;
    Printout *printout;
};

static void begin_run(Uartlog *log)
{
    log->outcome = outcome_new();
    log->printout = printout_new(log->outcome->result, &log->row_count);
}

Uartlog *uartlog_new(void)
{
    Uartlog *log = g_new0(Uartlog, 1);
    log->outcomes = outcomes_new();
    begin_run(log);
    return log;
}

void uartlog_free(Uartlog *log)
{
    receiver_clear(&log->receiver);
    printout_free(log->printout);
    outcome_free(log->outcome);
    g_ptr_array_unref(log->outcomes);
    g_free(log->time);
    g_free(log);
}

void uartlog_require_report(Uartlog *log)
{
    log->requires_report = true;
}

static bool run_has_begun(const Uartlog *log)
{
    return log->outcome->result->guest_reported != UNSTATED || !printout_is_empty(log->printout) ||
           report_has_begun(log->outcome->report);
}

static bool simulation_has_outcomes(const Uartlog *log)
{
    return log->outcomes->len > log->first_outcome;
}

static void end_run(Uartlog *log)
{
    printout_finish(log->printout);
    receiver_end_run(&log->receiver, log->outcome);
    printout_free(log->printout);
    if (log->outcomes->len < MOST_ROWS)
        g_ptr_array_add(log->outcomes, log->outcome);
    else
        outcome_free(log->outcome);
    begin_run(log);
}

static void end_simulation(Uartlog *log)
{
    bool has_happened = log->is_recorded || log->ending.said;
    if (run_has_begun(log) || (has_happened && !simulation_has_outcomes(log)))
        end_run(log);
    for (guint i = log->first_outcome; i < log->outcomes->len; i++) {
        const Outcome *outcome = log->outcomes->pdata[i];
        result_set_text(&outcome->result->time, log->time);
        ending_describe(&log->ending, i + 1 == log->outcomes->len, outcome->result);
    }
    log->first_outcome = log->outcomes->len;
    log->ending = (Ending){0};
    log->is_recorded = false;
    g_clear_pointer(&log->time, g_free);
}

/* `2026-04-15 12:43:02-07:00 [COMMAND=...`; older versions write a date that is not read. */
static void take_script_started(Uartlog *log, char *rest)
{
    end_simulation(log);
    log->is_recorded = true;
    rest[strcspn(rest, "[")] = '\0';
    g_autoptr(GDateTime) began = g_date_time_new_from_iso8601(g_strstrip(rest), NULL);
    if (began)
        log->time = text_time(g_date_time_to_unix(began) * G_USEC_PER_SEC);
}

static void take_script_done(Uartlog *log, char *rest)
{
    const char *code = strstr(rest, EXIT_CODE);
    if (code)
        log->ending.status = (int)g_ascii_strtoll(code + strlen(EXIT_CODE), NULL, 10);
    end_simulation(log);
}

/* A simulator's first line. Its stderr may have overtaken it, but never with a pass. */
static void take_greeting(Uartlog *log, char *rest)
{
    if (run_has_begun(log) || ending_verdict(&log->ending) == VERDICT_PASSED)
        end_simulation(log);
}

static void take_begin(Uartlog *log, char *rest)
{
    if (run_has_begun(log))
        end_run(log);
    log->outcome->result->guest_reported = STATED_NO;
}

static void take_next(Uartlog *log, char *rest)
{
    printout_end_process(log->printout);
}

/* The whole command reports too, which matters if it failed or its programs did not report. The
 * machine is still alive, so any complaint before this line was a program's own. */
static void take_end(Uartlog *log, char *rest)
{
    guint64 status = 0;
    if (!g_ascii_string_to_unsigned(rest, 10, 0, G_MAXUINT8, &status, NULL))
        return;
    log->ending = (Ending){0};
    if (!status && !run_has_begun(log) && simulation_has_outcomes(log))
        return;
    Result *result = log->outcome->result;
    result->verdict = status ? VERDICT_FAILED : VERDICT_PASSED;
    result->exit_code = (int64_t)status;
    result->guest_reported = STATED_YES;
    end_run(log);
}

static const struct {
    const char *prefix;
    void (*take)(Uartlog *log, char *rest);
} markers[] = {
    {GUEST_BEGIN, take_begin},
    {GUEST_NEXT, take_next},
    {GUEST_END " ", take_end},
    {"Script started on ", take_script_started},
    {"Script done on ", take_script_done},
    {"Commencing simulation.", take_greeting},
    {"[UART] UART0 is here", take_greeting},
};

static bool take_marker(Uartlog *log, char *line)
{
    for (size_t i = 0; i < G_N_ELEMENTS(markers); i++) {
        const char *prefix = markers[i].prefix;
        if (*line == *prefix && g_str_has_prefix(line, prefix)) {
            markers[i].take(log, line + strlen(prefix));
            return true;
        }
    }
    return receiver_take_marker(&log->receiver, log->outcome, line);
}

/* Without `script`, only a second title shows where the next simulation in a file begins. */
static bool begins_next_simulation(const Uartlog *log, const char *line)
{
    const Result *result = log->outcome->result;
    if (log->is_recorded || result->guest_reported != UNSTATED)
        return false;
    if (report_has_begun(log->outcome->report))
        return g_str_has_prefix(line, PLAYER_MARK "begin ");
    return log->ending.said && result->reported_model && g_str_has_prefix(line, "Model: ") &&
           strstr(line, ", Variant: ");
}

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

static void take_program_line(Uartlog *log, const char *line)
{
    printout_take_line(log->printout, line);
    if (!log->outcome->refusal && (strstr(line, IREE_REFUSED) || versions_advice(line)))
        log->outcome->refusal = text_one_line(line, LONGEST_LINE);
}

/* Whether the text begins as `[   12.345678]` does. */
static bool is_kernel_time(const char *text)
{
    int length = 0;
    return sscanf(text, "[%*[ 0-9].%*[0-9]]%n", &length) != EOF && length > 0;
}

/* Drops a message of the kernel's that has cut into one of the lines of markers.h. */
static bool drop_interruption(Uartlog *log)
{
    log->line[log->length] = '\0';
    size_t before = strcspn(log->line, "[");
    bool is_marker = before && !strncmp(log->line, GUEST_MARK, MIN(before, strlen(GUEST_MARK)));
    if (!is_marker || !is_kernel_time(log->line + before))
        return false;
    log->length = before;
    return true;
}

static void take_line(Uartlog *log)
{
    log->line[log->length] = '\0';
    log->length = 0;
    if (receiver_take_encoded(&log->receiver, log->line))
        return;
    char *line = trim(log->line);
    if (begins_next_simulation(log, line))
        end_simulation(log);
    if (take_marker(log, line) || printout_take_row(log->printout, line))
        return;
    bool is_players = report_take_line(log->outcome->report, line);
    if (!is_players && log->outcome->result->guest_reported == STATED_NO)
        take_program_line(log, line);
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

static void take_byte(Uartlog *log, char byte)
{
    if (!byte || (guchar)byte >= UTF16_MARK || log->length == LONGEST_LINE - 1)
        return;
    log->awaits_newline = false;
    log->line[log->length] = byte;
    log->length++;
    if (byte == 'm' || byte == 'K' || byte == 'J' || byte == 'H' || byte == 'B')
        drop_colour(log);
}

static void take_line_end(Uartlog *log, char byte)
{
    if (log->awaits_newline || drop_interruption(log))
        log->awaits_newline = byte != '\n';
    else if (log->length)
        take_line(log);
}

void uartlog_feed(Uartlog *log, const char *bytes, size_t size)
{
    for (const char *at = bytes; at < bytes + size; at++) {
        if (*at == '\n' || *at == '\r')
            take_line_end(log, *at);
        else
            take_byte(log, *at);
    }
}

void uartlog_feed_tail(Uartlog *log, const char *path, size_t size)
{
    g_autoptr(GString) end = file_read_end(path, size);
    uartlog_feed(log, end->str, end->len);
}

const Report *uartlog_report(const Uartlog *log)
{
    return log->outcome->report;
}

void uartlog_set_status(Uartlog *log, int status)
{
    log->ending.status = status;
    log->has_status = true;
}

GPtrArray *uartlog_finish(Uartlog *log)
{
    /* A recording that breaks off may do so in the middle of a number. */
    if (log->is_recorded && !g_strstr_len(log->line, (gssize)log->length, "Script done"))
        log->length = 0;
    take_line(log);
    if (log->has_status && !log->outcomes->len)
        end_run(log);
    end_simulation(log);

    GPtrArray *outcomes = log->outcomes;
    const Outcome *last = array_item(outcomes, outcomes->len - 1);
    bool only_powered_off =
        last && last->result->guest_reported == UNSTATED && last->result->verdict == VERDICT_PASSED;
    if (log->requires_report && only_powered_off)
        last->result->verdict = VERDICT_UNKNOWN;
    log->outcomes = outcomes_new();
    log->first_outcome = 0;
    return outcomes;
}
