#include "fs/reference/roff.h"

#define INDENT "    "

static void append_line(GString *out, const char *text, bool is_literal)
{
    if (*text == '.' || *text == '\'')
        g_string_append(out, "\\&");
    for (bool in_code = false; *text; text++) {
        if (*text == '`' && !is_literal) {
            in_code = !in_code;
            g_string_append(out, in_code ? "\\fB" : "\\fR");
            continue;
        }
        text += *text == '\\' && text[1] && !in_code && !is_literal;
        if (*text == '\\' || *text == '-')
            g_string_append(out, *text == '-' ? "\\-" : "\\e");
        else
            g_string_append_c(out, *text);
    }
    g_string_append_c(out, '\n');
}

static void append_item(GString *out, const char *item)
{
    g_auto(GStrv) parts = g_strsplit(item, "`: ", 2);
    g_autofree char *term = g_strconcat(parts[0], "`", NULL);
    append_line(g_string_append(out, ".TP\n"), term, false);
    append_line(out, parts[1] ? parts[1] : "", false);
}

static void append_block(GString *out, const char *block, bool follows_heading)
{
    g_auto(GStrv) lines = g_strsplit(block, "\n", -1);
    bool is_example = g_str_has_prefix(block, INDENT), is_list = g_str_has_prefix(block, "- `");
    if (!follows_heading && !is_list)
        g_string_append(out, ".PP\n");
    g_string_append(out, is_example ? ".EX\n" : "");
    FOR_EACH_WORD (line, lines) {
        if (is_list && g_str_has_prefix(line, "- `"))
            append_item(out, line + strlen("- "));
        else if (*line)
            append_line(out, line + strspn(line, " "), is_example);
    }
    g_string_append(out, is_example ? ".EE\n" : "");
}

void roff_append(GString *out, const char *section, const char *markdown)
{
    g_string_append(out, ".nr HY 0\n"); /* paths and options must not be hyphenated */
    g_string_append_printf(out, ".TH MERLINFS %s \"\" \"merlinfs " MERLINFS_VERSION "\"\n",
                           section);
    g_auto(GStrv) blocks = g_strsplit(markdown, "\n\n", -1);
    bool follows_heading = false;
    FOR_EACH_WORD (block, blocks) {
        size_t level = strspn(block, "#");
        g_autofree char *capitals = level == 2 ? g_ascii_strup(block, -1) : NULL;
        if (level)
            append_line(g_string_append(out, capitals ? ".SH" : ".SS"),
                        (capitals ? capitals : block) + level, true);
        else
            append_block(out, block, follows_heading);
        follows_heading = level;
    }
}
