/* A program's output on its way into the log, in constant memory. */
#include "core/base/text.h"
#include "core/plan/step.h"

#define LINE_KEPT 4096
#define LINE_SHOWN 300
#define LINES_QUOTED 5

struct ProgramOutput {
    Step *step;
    Spawn spawn;
    GString *line;                           /* the one that is arriving */
    GString *trimmed;                        /* what awaits the log under `trim_lines` */
    List *errors;                            /* the first lines that report one */
    char last[LINES_QUOTED][4 * LINE_SHOWN]; /* a ring of the last lines that say something */
    size_t lines;                            /* that have entered the ring */
};

ProgramOutput *output_new(Step *step, const Spawn *spawn)
{
    ProgramOutput *output = g_new(ProgramOutput, 1);
    *output = (ProgramOutput){.step = step,
                              .line = g_string_new(NULL),
                              .trimmed = g_string_new(NULL),
                              .errors = list_new()};
    if (spawn)
        output->spawn = *spawn;
    return output;
}

void output_free(ProgramOutput *output)
{
    g_string_free(output->line, TRUE);
    g_string_free(output->trimmed, TRUE);
    g_ptr_array_unref(output->errors);
    g_free(output);
}

static void note_line(ProgramOutput *output, const char *line)
{
    if (output->step->on_line && !output->spawn.silent)
        output->step->on_line(output->step, line);
    if (output->errors->len < LINES_QUOTED && strcasestr(line, "error:"))
        g_ptr_array_add(output->errors, text_one_line(line, 2 * LINE_SHOWN));
    g_strlcpy(output->last[output->lines % LINES_QUOTED], line, sizeof output->last[0]);
    output->lines++;
}

static void take_line(ProgramOutput *output)
{
    const Relocation *moved = output->step->relocation;
    if (output->spawn.take_line && output->spawn.take_line(output->step, output->line->str)) {
        g_string_truncate(output->line, 0);
        return;
    }
    bool is_cut = output->line->len >= LINE_KEPT;
    if (moved)
        g_string_replace(output->line, moved->private_directory, moved->planned_directory, 0);
    const char *line = output->line->str;
    if (output->spawn.trim_lines && is_cut)
        g_string_append_printf(output->trimmed, "%.*s [...]\n", LINE_SHOWN, line);
    else if (output->spawn.trim_lines)
        g_string_append_printf(output->trimmed, "%.*s\n", LINE_KEPT, line);
    /* A compiler underlines its source with ^ and ~, and such a line says nothing by itself. */
    if (line[strspn(line, " \t^~")])
        note_line(output, line);
    g_string_truncate(output->line, 0);
}

static bool pass_on(ProgramOutput *output, const char *bytes, size_t size, GError **error)
{
    if (output->spawn.trim_lines) {
        bytes = output->trimmed->str;
        size = output->trimmed->len;
    }
    GString *transcript = output->spawn.transcript;
    if (transcript && transcript->len < TRANSCRIPT_LIMIT)
        g_string_append_len(transcript, bytes, (gssize)size);
    bool ok = !size || output->spawn.silent || step_log_text(output->step, bytes, size, error);
    g_string_truncate(output->trimmed, 0);
    return ok;
}

bool output_feed(ProgramOutput *output, const char *bytes, size_t size, GError **error)
{
    for (const char *at = bytes; at < bytes + size; at++) {
        if (*at == '\n' || (*at == '\r' && !output->spawn.trim_lines))
            take_line(output);
        else if (*at && *at != '\r' && output->line->len < LINE_KEPT)
            g_string_append_c(output->line, *at);
    }
    return pass_on(output, bytes, size, error);
}

bool output_finish(ProgramOutput *output, GError **error)
{
    return !output->line->len || output_feed(output, "\n", 1, error);
}

char *output_explain(const ProgramOutput *output)
{
    GString *text = g_string_new(NULL);
    FOR_EACH (const char, line, output->errors)
        g_string_append_printf(text, "\n%s", line);
    if (output->errors->len)
        return g_string_free(text, FALSE);
    size_t first = output->lines - MIN(output->lines, LINES_QUOTED);
    for (size_t i = first; i < output->lines; i++) {
        g_autofree char *line = text_one_line(output->last[i % LINES_QUOTED], LINE_SHOWN);
        g_string_append_printf(text, "\n%s", line);
    }
    return g_string_free(text, FALSE);
}
