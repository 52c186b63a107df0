#include "fs/tree/trigger.h"

#include "core/op/help.h"
#include "core/op/parse.h"
#include "core/plan/link.h"
#include "core/runner/submit.h"

bool trigger_takes_touch(const Operation *op)
{
    return op && (op->flags & OP_TOUCH) == OP_TOUCH;
}

static bool act(const Args *args, GString *new_ids, GError **error)
{
    if (arg_flag(args, "dry-run"))
        return true;
    if (args->op->flags & OP_GIVES_IDS)
        return args->op->answer(args, new_ids, error);
    g_autoptr(GString) unread = g_string_new(NULL);
    return args->op->answer(args, unread, error);
}

static Args *parse_written(const Args *begun, const char *line, GError **error)
{
    g_autoptr(Args) args = parse_line(begun, line, error);
    if (args && args->op->flags & OP_TERMINAL) {
        fail(error, EINVAL,
             "`%s` is for the command line; in the tree, read a job's `log` or `wait`",
             args->op->name);
        return NULL;
    }
    return g_steal_pointer(&args);
}

bool trigger_fire(const Args *begun, const char *line, GString *new_ids, GError **error)
{
    g_autoptr(Args) args = parse_written(begun, line, error);
    if (!args)
        return false;
    if (args->op->flags & OP_ACTS)
        return act(args, new_ids, error);
    JobId id = submit_job(args, NULL, error);
    if (!id)
        return false;
    link_look(args->ws, id);
    g_string_append_printf(new_ids, JOB_ID "\n", id);
    return true;
}

bool trigger_check(const Args *begun, const char *line, GError **error)
{
    g_autoptr(Args) args = parse_written(begun, line, error);
    if (!args)
        return false;
    if (args->op->flags & OP_ACTS)
        return true;
    /* A submission that is stopped at its very last step has made every check. */
    g_autoptr(GError) cause = NULL;
    bool (*may_submit)(void) = args->ws->may_submit;
    args->ws->may_submit = always_false;
    submit_job(args, NULL, &cause);
    args->ws->may_submit = may_submit;
    return g_error_matches(cause, FAILURE, EINTR) || fail_with(error, &cause);
}

void trigger_describe(const Args *begun, GString *out)
{
    if (!begun->op) {
        g_string_append(out, "Write any of these commands, with its arguments, as a line:\n\n");
        help_commands(out, NULL);
        return;
    }
    g_autofree char *name = g_path_get_basename(begun->op->path);
    g_autofree char *lead = NULL;
    if (trigger_takes_touch(begun->op))
        lead = g_strdup_printf("Touch `%s`, or write a line to it:", name);
    else
        lead = g_strdup_printf("Write a line to `%s`:", name);
    help_operation(out, begun->op, begun, lead);
}

bool trigger_show_usage(const Args *begun, GString *out, GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    trigger_describe(begun, text);
    g_auto(GStrv) lines = g_strsplit(g_strchomp(text->str), "\n", -1);
    FOR_EACH_WORD (line, lines)
        g_string_append_printf(out, "#%s%s\n", *line ? " " : "", line);
    return true;
}
