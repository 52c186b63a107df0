/* A file of command lines, each of which becomes a child job. */
#include "core/commands/jobs.h"
#include "core/op/parse.h"
#include "core/plan/plan.h"

#define SUITE_LIMIT (4 << 20)

static bool add_line(Plan *plan, const Args *begun, const char *line, const char *origin,
                     GError **error)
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
    child->origin = origin;
    return true;
}

/* Adds, for each directory that the command writes, the last program that does so. */
static void find_writers(const Args *args, Json *writers)
{
    g_autoptr(Plan) plan = plan_make(args, NULL, NULL);
    FOR_EACH (const Child, child, plan ? plan->children : NULL)
        find_writers(child->args, writers);
    FOR_EACH (const Step, step, plan ? plan->steps : NULL) {
        const char *need = NULL;
        Json *amount = NULL;
        json_object_foreach (step->needs, need, amount)
            if (step->argv && g_str_has_prefix(need, NEED_DIRECTORY) &&
                json_integer_value(amount) == NEED_ALL)
                json_object_set_new(writers, need, json_from_words(list_words(step->argv)));
    }
}

static bool overwrites(Json *writers, const Json *earlier)
{
    const char *directory = NULL;
    Json *writer = NULL;
    json_object_foreach (writers, directory, writer)
        if (json_object_get(earlier, directory) &&
            !json_equal(json_object_get(earlier, directory), writer))
            return true;
    return false;
}

/* It reads the MLIR that is staged there, or a neighbour in a chain may name the files there. */
static bool needs_its_directory(const Child *child, const Child *next)
{
    return arg_flag(child->args, "reuse-imported-mlir") || child->after_previous ||
           (next && next->after_previous);
}

static void part_outputs(Plan *plan, const GArray *line_numbers)
{
    g_autoptr(Json) earlier = json_object();
    FOR_EACH (const Child, child, plan->children) {
        const Child *next = array_item(plan->children, child_index + 1);
        g_autoptr(Json) writers = json_object();
        g_autoptr(GPtrArray) options = operation_options(child->args->op);
        if (parse_valued_option(options, "--suffix"))
            find_writers(child->args, writers);
        if (needs_its_directory(child, next) || !overwrites(writers, earlier)) {
            json_object_update(earlier, writers);
            continue;
        }
        g_autoptr(List) parts = list_of(arg_words(child->args, "suffix"));
        list_addf(parts, "line%u", g_array_index(line_numbers, guint, child_index));
        g_autofree char *suffix = list_join(parts, "_");
        arg_set(child->args, "suffix", suffix);
    }
}

bool plan_suite(Plan *plan, const Args *args, GError **error)
{
    const char *path = arg_text(args, "file");
    g_autofree char *directory = g_path_get_dirname(path);
    g_autoptr(List) lines = file_read_lines(path, SUITE_LIMIT, error);
    g_autoptr(Args) begun = args_new(args->ws, NULL, directory);
    g_autoptr(GArray) numbers = g_array_new(FALSE, FALSE, sizeof(guint));
    FOR_EACH (const char, line, lines) {
        guint number = line_index + 1;
        if (!*line)
            continue;
        const char *origin = plan_string(plan, "%s:%u", path, number);
        if (!add_line(plan, begun, line, origin, error)) {
            g_prefix_error(error, "%s: ", origin);
            return false;
        }
        g_array_append_val(numbers, number);
    }
    if (!plan_count(plan, error))
        return false;
    if (plan->mode == PLAN_JOB || plan->mode == PLAN_DRY_RUN)
        part_outputs(plan, numbers);
    return lines && (plan->children->len ||
                     fail(error, EINVAL, "%s has no commands; write one on each line", path));
}
