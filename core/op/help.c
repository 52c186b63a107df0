#include "core/op/help.h"

#include "core/base/text.h"
#include "core/op/program.h"

#define HELP_COLUMN 32

char *help_synopsis(const Option *option)
{
    g_autofree char *choices =
        option->choices && !option->value ? g_strjoinv("|", (char **)option->choices) : NULL;
    const char *value = choices ? choices : option->value;
    if (option->flags & POSITIONAL)
        return g_strconcat(value, option->flags & (REPEATED | REMAINDER) ? "..." : "", NULL);
    GString *text = g_string_new(NULL);
    if (option->letter)
        g_string_append_printf(text, "-%c, ", option->letter);
    g_string_append_printf(text, "--%s%s", option->type == OPTION_SWITCH ? "[no-]" : "",
                           option->name);
    if (value)
        g_string_append_printf(text, " %s", value);
    return g_string_free(text, FALSE);
}

static void add_row(GString *out, const char *left, const char *right)
{
    bool fits = strlen(left) + 4 <= HELP_COLUMN;
    if (fits)
        g_string_append_printf(out, "  %-*s%s\n", HELP_COLUMN - 2, left, right);
    else
        g_string_append_printf(out, "  %s\n%*s%s\n", left, HELP_COLUMN, "", right);
}

char *help_explanation(const Option *option)
{
    GString *text = g_string_new(option->help);
    if (option->choices && option->value) {
        g_autofree char *choices = g_strjoinv(", ", (char **)option->choices);
        g_string_append_printf(text, ": %s", choices);
    }
    if (option->fallback)
        g_string_append_printf(text, " (default %s)", option->fallback);
    if (option->alias)
        g_string_append_printf(text, " (also --%s)", option->alias);
    return g_string_free(text, FALSE);
}

/* In the tree, the path gives some options, and a write never waits for its job. */
static bool is_settled(const Option *option, const Args *bound)
{
    return bound && (arg_given(bound, option->name) || streq(option->name, "detach"));
}

char *help_usage(const Operation *op, const Args *bound, const char *command)
{
    g_autoptr(GPtrArray) options = operation_options(op);
    GString *usage = g_string_new(command);
    FOR_EACH (const Option, option, options) {
        if (!(option->flags & (POSITIONAL | REQUIRED)) || is_settled(option, bound))
            continue;
        g_autofree char *word = help_synopsis(option);
        if (!strstr(command, word))
            g_string_append_printf(usage, option->flags & REQUIRED ? " %s" : " [%s]", word);
    }
    return g_string_free(g_string_append(usage, " [OPTIONS]"), FALSE);
}

void help_operation(GString *out, const Operation *op, const Args *bound, const char *command)
{
    g_autoptr(GPtrArray) options = operation_options(op);
    g_autofree char *usage = help_usage(op, bound, command);
    g_autoptr(GString) own = g_string_new(NULL);
    g_autoptr(GString) common = g_string_new(NULL);
    FOR_EACH (const Option, option, options) {
        g_autofree char *left = help_synopsis(option);
        g_autofree char *right = help_explanation(option);
        if (!is_settled(option, bound))
            add_row(option_is_common(option) ? common : own, left, right);
    }
    g_string_append_printf(out, "%s\n\n%s.\n\n%s%s%s", usage, op->summary, own->str,
                           own->len ? "\n" : "", common->str);
}

void help_commands(GString *out, const char *group)
{
    FOR_EACH_OPERATION (op)
        if (!group || operation_is_in_group(op, group))
            add_row(out, op->name, op->summary);
}
