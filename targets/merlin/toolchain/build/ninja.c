#include "targets/merlin/toolchain/build/ninja.h"

#include "core/base/text.h"

/* The pace of the last 5 to 10 minutes counts, since ccache's hits come first and take no time. */
#define WINDOW_S 300
#define MOST_EDGES 100000000
#define CMAKE_MESSAGE_LINES 4
#define LINE_SHOWN 400

static bool has_any(const char *line, Words pieces)
{
    FOR_EACH_WORD (piece, pieces)
        if (strstr(line, piece))
            return true;
    return false;
}

/* Reads the `[DONE/TOTAL]` with which Ninja begins a line. */
static bool parse_counts(const char *line, int64_t *done, int64_t *total)
{
    if (line[0] != '[')
        return false;
    char *end = NULL;
    *done = g_ascii_strtoll(line + 1, &end, 10);
    if (*done < 0 || *end != '/')
        return false;
    *total = g_ascii_strtoll(end + 1, &end, 10);
    return *end == ']' && *total > 0 && *total <= MOST_EDGES && *done <= *total;
}

static bool read_progress(NinjaLog *log, const char *line, double time_s)
{
    int64_t done = 0, total = 0;
    if (!parse_counts(line, &done, &total))
        return false;
    NinjaMark now = {.done = done, .time_s = time_s};
    /* Ninja counts anew after it has called CMake again. */
    bool is_new_count = !log->total || done < log->done || log->done == log->total;
    if (is_new_count) {
        log->older = now;
        log->newer = now;
    } else if (time_s - log->newer.time_s > WINDOW_S) {
        log->older = log->newer;
        log->newer = now;
    }
    log->done = done;
    log->total = total;
    return true;
}

static void add_to_first_error(NinjaLog *log, const char *line)
{
    g_autofree char *shown = text_one_line(line, LINE_SHOWN);
    if (*log->first_error)
        g_strlcat(log->first_error, "\n", sizeof log->first_error);
    g_strlcat(log->first_error, shown, sizeof log->first_error);
}

/* Only a failed command's output counts, and not the indented source that a diagnostic quotes. */
static bool is_error(const NinjaLog *log, const char *line)
{
    if (g_str_has_prefix(line, "ninja: error:"))
        return true;
    if (!log->has_failed || g_ascii_isspace(*line) || strstr(line, ": warning: "))
        return false;
    return g_str_has_prefix(line, "error: ") ||
           has_any(line, WORDS(": error: ", ": fatal error: ", ": Error: ",
                               ": undefined reference to", ": multiple definition of"));
}

/* Ninja prints `FAILED: OUTPUT`, then the command, then what that printed. CMake prints
 * `CMake Error`, and then its message, indented. */
static void read_errors(NinjaLog *log, const char *line)
{
    bool is_command = log->expects_command;
    log->expects_command = false;
    if (*line != ' ')
        log->lines_to_keep = 0;
    if (g_str_has_prefix(line, "FAILED: ")) {
        log->has_failed = true;
        log->expects_command = true;
        if (has_any(line, WORDS("iree-compile", "libIREECompiler", "install")))
            log->may_leave_half = true;
    } else if (log->lines_to_keep) {
        log->lines_to_keep--;
        add_to_first_error(log, line + strspn(line, " "));
    } else if (!*log->first_error && g_str_has_prefix(line, "CMake Error")) {
        log->lines_to_keep = CMAKE_MESSAGE_LINES;
        add_to_first_error(log, line);
    } else if (!*log->first_error && !is_command && is_error(log, line)) {
        add_to_first_error(log, line);
    }
}

bool ninja_read_line(NinjaLog *log, const char *line, double time_s)
{
    bool has_stopped = g_str_has_prefix(line, "ninja: build stopped:");
    if (has_stopped && log->has_failed && !strstr(line, "interrupted"))
        log->gave_up = true;
    read_errors(log, line);
    return read_progress(log, line, time_s);
}

char *ninja_progress(const NinjaLog *log, double time_s)
{
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%d/%d (%d%%)", (int)log->done, (int)log->total,
                    (int)(100 * log->done / log->total));
    if (log->done > log->older.done && log->done < log->total) {
        double each_s = (time_s - log->older.time_s) / (double)(log->done - log->older.done);
        g_autofree char *left =
            text_duration(MIN(each_s * (double)(log->total - log->done), G_MAXINT));
        g_string_append_printf(text, ", about %s left", left);
    }
    return g_string_free(text, FALSE);
}
