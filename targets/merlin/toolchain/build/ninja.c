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

static bool read_progress(NinjaLog *log, const char *line, double time_s)
{
    char *end = NULL;
    int64_t done = line[0] == '[' ? g_ascii_strtoll(line + 1, &end, 10) : -1;
    int64_t total = done >= 0 && *end == '/' ? g_ascii_strtoll(end + 1, &end, 10) : 0;
    if (total <= 0 || total > MOST_EDGES || done > total || *end != ']')
        return false;
    /* Ninja counts anew after it has run CMake again. */
    if (!log->total || done < log->done || log->done == log->total)
        log->older = log->newer = (NinjaMark){done, time_s};
    if (time_s - log->newer.time_s > WINDOW_S) {
        log->older = log->newer;
        log->newer = (NinjaMark){done, time_s};
    }
    log->done = done;
    log->total = total;
    return true;
}

static void keep(NinjaLog *log, const char *line)
{
    g_autofree char *shown = text_one_line(line, LINE_SHOWN);
    if (*log->first_error)
        g_strlcat(log->first_error, "\n", sizeof log->first_error);
    g_strlcat(log->first_error, shown, sizeof log->first_error);
}

/* Only a failed command's output counts, and not the indented source that a diagnostic quotes. */
static bool is_error(const NinjaLog *log, const char *line)
{
    return g_str_has_prefix(line, "ninja: error:") ||
           (log->has_failed && !g_ascii_isspace(*line) && !strstr(line, ": warning: ") &&
            (g_str_has_prefix(line, "error: ") ||
             has_any(line, WORDS(": error: ", ": fatal error: ", ": Error: ",
                                 ": undefined reference to", ": multiple definition of"))));
}

bool ninja_read_line(NinjaLog *log, const char *line, double time_s)
{
    bool is_command = log->expects_command;
    log->expects_command = g_str_has_prefix(line, "FAILED: ");
    log->lines_to_keep = *line == ' ' ? log->lines_to_keep : 0;
    log->gave_up |= log->has_failed && g_str_has_prefix(line, "ninja: build stopped:") &&
                    !strstr(line, "interrupted");
    if (log->expects_command) {
        log->has_failed = true;
        log->may_leave_half |= has_any(line, WORDS("iree-compile", "libIREECompiler", "install"));
    } else if (log->lines_to_keep) {
        log->lines_to_keep--;
        keep(log, line + strspn(line, " "));
    } else if (!*log->first_error && g_str_has_prefix(line, "CMake Error")) {
        log->lines_to_keep = CMAKE_MESSAGE_LINES;
        keep(log, line);
    } else if (!*log->first_error && !is_command && is_error(log, line)) {
        keep(log, line);
    }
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
