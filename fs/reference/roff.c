#include "fs/reference/roff.h"

#define INDENT "    "
#define ITEM "- `"

/* A line that begins with a dot or a quote would be a request to roff. */
static void protect_start(GString *out, const char *line)
{
    if (line[0] == '.' || line[0] == '\'')
        g_string_append(out, "\\&");
}

static void append_character(GString *out, char character)
{
    if (character == '-')
        g_string_append(out, "\\-");
    else if (character == '\\')
        g_string_append(out, "\\e");
    else
        g_string_append_c(out, character);
}

static void append_literal_line(GString *out, const char *line)
{
    protect_start(out, line);
    for (const char *at = line; *at; at++)
        append_character(out, *at);
    g_string_append_c(out, '\n');
}

static void append_markdown_line(GString *out, const char *line)
{
    protect_start(out, line);
    bool in_code = false;
    for (const char *at = line; *at; at++) {
        if (*at == '`') {
            in_code = !in_code;
            g_string_append(out, in_code ? "\\fB" : "\\fR");
            continue;
        }
        bool escapes_next = *at == '\\' && at[1] && !in_code;
        if (escapes_next)
            at++;
        append_character(out, *at);
    }
    g_string_append_c(out, '\n');
}

static void append_item(GString *out, const char *item)
{
    g_auto(GStrv) parts = g_strsplit(item, "`: ", 2);
    g_autofree char *term = g_strconcat(parts[0], "`", NULL);
    g_string_append(out, ".TP\n");
    append_markdown_line(out, term);
    append_markdown_line(out, parts[1] ? parts[1] : "");
}

static void append_example(GString *out, const char *block)
{
    g_auto(GStrv) lines = g_strsplit(block, "\n", -1);
    g_string_append(out, ".EX\n");
    FOR_EACH_WORD (line, lines)
        if (*line)
            append_literal_line(out, line + strspn(line, " "));
    g_string_append(out, ".EE\n");
}

static void append_text(GString *out, const char *block, bool is_list)
{
    g_auto(GStrv) lines = g_strsplit(block, "\n", -1);
    FOR_EACH_WORD (line, lines) {
        if (is_list && g_str_has_prefix(line, ITEM))
            append_item(out, line + strlen("- "));
        else if (*line)
            append_markdown_line(out, line + strspn(line, " "));
    }
}

static void append_block(GString *out, const char *block, bool follows_heading)
{
    bool is_list = g_str_has_prefix(block, ITEM);
    if (!follows_heading && !is_list)
        g_string_append(out, ".PP\n");
    if (g_str_has_prefix(block, INDENT))
        append_example(out, block);
    else
        append_text(out, block, is_list);
}

static void append_heading(GString *out, const char *heading)
{
    size_t level = strspn(heading, "#");
    if (level == 2) {
        g_autofree char *capitals = g_ascii_strup(heading + level, -1);
        g_string_append(out, ".SH");
        append_literal_line(out, capitals);
    } else {
        g_string_append(out, ".SS");
        append_literal_line(out, heading + level);
    }
}

void roff_append(GString *out, const char *section, const char *markdown)
{
    g_string_append(out, ".nr HY 0\n"); /* paths and options must not be hyphenated */
    g_string_append_printf(out, ".TH MERLINFS %s \"\" \"merlinfs " MERLINFS_VERSION "\"\n",
                           section);
    g_auto(GStrv) blocks = g_strsplit(markdown, "\n\n", -1);
    bool follows_heading = false;
    FOR_EACH_WORD (block, blocks) {
        bool is_heading = block[0] == '#';
        if (is_heading)
            append_heading(out, block);
        else
            append_block(out, block, follows_heading);
        follows_heading = is_heading;
    }
}
