/* A file of command lines, each of which becomes a child job. */
#include "core/base/text.h"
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

/* A table of writers has, for each directory that is written, the last program that does so. */
static GHashTable *writers_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

static void add_step_as_writer(GHashTable *writers, const Step *step)
{
    FOR_EACH (const Need, need, step->needs)
        if (need_is_directory(need->name) && need->amount == NEED_ALL)
            g_hash_table_insert(writers, g_strdup(need->name),
                                text_join_words(list_words(step->argv)));
}

static void add_writers(GHashTable *writers, const Args *args)
{
    g_autoptr(Plan) plan = plan_make(args, NULL, NULL);
    if (!plan)
        return;
    FOR_EACH (const Child, child, plan->children)
        add_writers(writers, child->args);
    FOR_EACH (const Step, step, plan->steps)
        if (step->argv)
            add_step_as_writer(writers, step);
}

static gboolean overwrites(void *directory, void *writer, void *earlier)
{
    const char *earlier_writer = g_hash_table_lookup(earlier, directory);
    return earlier_writer && !streq(earlier_writer, writer);
}

static void copy_writer(void *directory, void *writer, void *earlier)
{
    g_hash_table_insert(earlier, g_strdup(directory), g_strdup(writer));
}

static bool rereads_its_outputs(const Args *args)
{
    g_autoptr(GPtrArray) options = operation_options(args->op);
    FOR_EACH (const Option, option, options)
        if (option->flags & REREADS && arg_given(args, option->name))
            return true;
    return false;
}

/* A line keeps its directory if it reads there, or if its neighbour in a chain may name files
 * there. */
static bool needs_its_directory(const Child *child, const Child *next)
{
    return rereads_its_outputs(child->args) || child->after_previous ||
           (next && next->after_previous);
}

static void add_line_to_suffix(Args *args, guint line_number)
{
    g_autoptr(List) parts = list_of(arg_words(args, "suffix"));
    list_addf(parts, "line%u", line_number);
    g_autofree char *suffix = list_join(parts, "_");
    arg_set(args, "suffix", suffix);
}

/* A line that would overwrite an earlier one's outputs with others gets a directory of its own. */
static void keep_outputs_apart(Plan *plan, const GArray *line_numbers)
{
    g_autoptr(GHashTable) earlier = writers_new();
    FOR_EACH (const Child, child, plan->children) {
        g_autoptr(GPtrArray) options = operation_options(child->args->op);
        if (!parse_valued_option(options, "--suffix"))
            continue;
        g_autoptr(GHashTable) writers = writers_new();
        add_writers(writers, child->args);
        const Child *next = array_item(plan->children, child_index + 1);
        if (!needs_its_directory(child, next) && g_hash_table_find(writers, overwrites, earlier))
            add_line_to_suffix(child->args, g_array_index(line_numbers, guint, child_index));
        else
            g_hash_table_foreach(writers, copy_writer, earlier);
    }
}

bool plan_suite(Plan *plan, const Args *args, GError **error)
{
    const char *path = arg_text(args, "file");
    g_autoptr(List) lines = file_read_lines(path, SUITE_LIMIT, error);
    if (!lines)
        return false;
    g_autofree char *directory = g_path_get_dirname(path);
    g_autoptr(Args) begun = args_new(args->ws, NULL, directory);
    g_autoptr(GArray) numbers = g_array_new(FALSE, FALSE, sizeof(guint));
    FOR_EACH (const char, line, lines) {
        if (!*line)
            continue;
        guint number = line_index + 1;
        const char *origin = plan_string(plan, "%s:%u", path, number);
        if (!add_line(plan, begun, line, origin, error)) {
            g_prefix_error(error, "%s: ", origin);
            return false;
        }
        g_array_append_val(numbers, number);
    }
    if (!plan->children->len)
        return fail(error, EINVAL, "%s has no commands; write one on each line", path);
    if (!plan_count(plan, error))
        return false;
    if (plan->mode != PLAN_CHECK)
        keep_outputs_apart(plan, numbers);
    return true;
}
