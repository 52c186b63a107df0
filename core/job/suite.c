/* A file of command lines, each of which becomes a child job. */
#include "core/job/jobs.h"
#include "core/op/parse.h"
#include "core/run/plan.h"

#define SUITE_LIMIT (4 << 20)

static bool add_line(Plan *plan, const Args *begun, const char *line, GError **error)
{
    g_autoptr(Args) args = parse_line(begun, line, error);
    if (!args)
        return false;
    if (args->op == plan->args->op || args->op->flags & (OP_ACTS | OP_TERMINAL))
        return fail(error, EINVAL, "`%s` cannot be part of a suite", args->op->name);
    /* --after previous chains lines; ids are of no use in a file that is run again. */
    bool chained = streq(arg_text(args, "after"), "previous");
    if (arg_given(args, "after") && !chained)
        return fail(error, EINVAL, "in a suite, --after takes only `previous`");
    arg_set(args, "after", NULL);
    Child *child = plan_child(plan, g_steal_pointer(&args), line, error);
    if (!child)
        return false;
    child->after_previous = chained;
    return plan->job || chained || plan_check(child->args, error);
}

bool plan_suite(Plan *plan, const Args *args, GError **error)
{
    const char *path = arg_text(args, "file");
    g_autofree char *directory = g_path_get_dirname(path);
    g_autoptr(List) lines = file_read_lines(path, SUITE_LIMIT, error);
    g_autoptr(Args) begun = args_new(args->ws, NULL, directory);
    FOR_EACH (const char, line, lines) {
        if (*line && !add_line(plan, begun, line, error)) {
            g_prefix_error(error, "%s:%u: ", path, line_index + 1);
            return false;
        }
    }
    return lines && (plan->children->len ||
                     fail(error, EINVAL, "%s has no commands; write one on each line", path));
}
