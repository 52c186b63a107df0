#include "fs/reference/reference.h"

#include "core/base/embedded.h"
#include "core/base/text.h"
#include "core/op/help.h"
#include "core/op/program.h"
#include "fs/reference/roff.h"
#include "fs/tree/common_files.h"

/* Help texts mark code with backticks. Outside those, they are plain text. */
static void append_prose(GString *out, const char *text)
{
    for (bool in_code = false; *text; text++) {
        if (*text == '`')
            in_code = !in_code;
        if (!in_code && strchr("\\*<[~", *text))
            g_string_append_c(out, '\\');
        g_string_append_c(out, *text);
    }
}

static void append_item(GString *out, const char *term, const char *text)
{
    g_string_append_printf(out, "- `%s`: ", term);
    append_prose(out, text);
    g_string_append_c(out, '\n');
}

static void append_option(GString *out, const Option *option)
{
    g_autofree char *synopsis = help_synopsis(option);
    g_autofree char *explanation = help_explanation(option);
    append_item(out, synopsis, explanation);
}

static void append_operation(GString *out, const Operation *op)
{
    g_autofree char *command = g_strconcat("merlinfs ", op->name, NULL);
    g_autofree char *usage = help_usage(op, NULL, command);
    g_autoptr(GPtrArray) options = operation_options(op);
    g_string_append_printf(out, "\n### %s\n\n    %s\n\n", op->name, usage);
    append_prose(out, op->summary);
    if (op->path)
        g_string_append_printf(out, ". In the tree: `%s`", op->path);
    g_string_append(out, ".\n");
    g_autoptr(GString) items = g_string_new(NULL);
    FOR_EACH (const Option, option, options)
        if (!option_is_common(option))
            append_option(items, option);
    if (items->len)
        g_string_append_printf(out, "\n%s", items->str);
}

static void append_commands(GString *out)
{
    FOR_EACH_ROW (Option, option, job_options, name)
        append_option(out, option);
    g_string_append(out, "\n## Commands\n");
    FOR_EACH_OPERATION (op)
        append_operation(out, op);
}

static bool is_in_table(const Pattern *pattern, const View *views)
{
    FOR_EACH_ROW (View, view, views, path)
        if (pattern->view.help == view->help)
            return true;
    return false;
}

/* These are described once, and not in each directory that has them. */
static bool is_common_file(const Pattern *pattern)
{
    return is_in_table(pattern, writable_directory_views) || is_in_table(pattern, place_views);
}

static void append_entry(GString *out, const Pattern *pattern, const char *path)
{
    g_autoptr(GString) text = g_string_new(pattern->view.help);
    if (*pattern_use(pattern))
        g_string_append_printf(text, " (%s)", pattern_use(pattern));
    if (pattern->op)
        g_string_append_printf(text, ". As a command: `%s`", pattern->op->name);
    append_item(out, path, text->str);
}

static void append_pattern(GString *out, const Pattern *pattern, const char *above)
{
    g_autofree char *path =
        g_strconcat(above, pattern->name, pattern_is_directory(pattern) ? "/" : "", NULL);
    if (pattern->view.help && !is_common_file(pattern))
        append_entry(out, pattern, path);
    FOR_EACH (const Pattern, child, pattern->children)
        append_pattern(out, child, path);
}

static void append_views(GString *out, const View *views)
{
    FOR_EACH_ROW (View, view, views, path)
        append_item(out, view->path, view->help);
}

static void append_tree(GString *out)
{
    append_views(out, writable_directory_views);
    append_views(out, place_views);
    g_string_append(out, "\n## Files\n\n");
    FOR_EACH (const Pattern, child, pattern_root()->children)
        if (!pattern_is_directory(child))
            append_pattern(out, child, "");
    FOR_EACH (const Pattern, child, pattern_root()->children) {
        if (pattern_is_directory(child)) {
            g_string_append_printf(out, "\n### %s/\n\n", child->name);
            append_pattern(out, child, "");
        }
    }
}

typedef struct {
    const char *name;
    const char *title;
    const char *opening; /* which ends where the generated part begins */
    void (*append)(GString *out);
} Manual;

static const Manual manuals[] = {
    {"merlinfs.1", "Command reference", "fs/reference/commands.md", append_commands},
    {"merlinfs.5", "Tree reference", "fs/reference/tree.md", append_tree},
    {0},
};

static char *markdown_of(const Manual *manual)
{
    GString *markdown = g_string_new(embedded_text(manual->opening));
    g_string_append_c(markdown, '\n');
    manual->append(markdown);
    return g_string_free(markdown, FALSE);
}

static void append_all_manuals(GString *out)
{
    g_string_append(
        out, "<!-- Generated. Refresh with: build/merlinfs --reference >docs/reference.md -->\n");
    FOR_EACH_ROW (Manual, manual, manuals, name) {
        g_autofree char *markdown = markdown_of(manual);
        g_string_append_printf(out, "\n# %s\n\n%s", manual->title, markdown);
    }
}

static bool append_man_page(GString *out, const char *page, GError **error)
{
    g_autoptr(List) names = list_new();
    FOR_EACH_ROW (Manual, manual, manuals, name) {
        if (streq(page, manual->name)) {
            g_autofree char *markdown = markdown_of(manual);
            const char *section = strchr(page, '.') + 1;
            roff_append(out, section, markdown);
            return true;
        }
        list_add(names, manual->name);
    }
    return fail_unknown(error, "page", page, list_words(names));
}

bool reference_print(const char *page, GError **error)
{
    g_autoptr(GString) out = g_string_new(NULL);
    if (!page)
        append_all_manuals(out);
    else if (!append_man_page(out, page, error))
        return false;
    return fd_write(STDOUT_FILENO, out->str, out->len) ||
           fail_errno(error, "cannot write the output");
}
