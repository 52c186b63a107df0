#include "fs/command.h"

#include "core/base/text.h"
#include "core/commands/follow.h"
#include "core/op/help.h"
#include "core/op/parse.h"
#include "core/plan/link.h"
#include "core/plan/plan.h"
#include "core/runner/control.h"
#include "core/runner/submit.h"

#include <signal.h>

static bool print(const GString *text, GError **error)
{
    return fd_write(STDOUT_FILENO, text->str, text->len) ||
           fail_errno(error, "cannot write the output");
}

static bool asks_for_help(Words words)
{
    for (; *words && !streq(*words, "--"); words++)
        if (streq(*words, "--help") || streq(*words, "-h"))
            return true;
    return false;
}

bool command_help(Words words, GError **error)
{
    g_autoptr(List) named = list_new();
    FOR_EACH_WORD (word, words)
        if (!asks_for_help(WORDS(word)))
            list_add(named, word);
    g_autofree char *group = list_join(named, " ");
    g_autoptr(GString) text = g_string_new(NULL);
    help_commands(text, group);
    if (text->len) {
        g_autofree char *usage = g_strdup_printf("usage: merlinfs %s COMMAND [ARGS...]\n\n", group);
        return print(g_string_prepend(text, usage), error);
    }
    const Operation *op = parse_operation(list_words(named), error);
    if (!op)
        return false;
    g_autofree char *usage = g_strconcat("usage: merlinfs ", op->name, NULL);
    help_operation(text, op, NULL, usage);
    return print(text, error);
}

static bool show_plan(const Args *args, GString *out, GError **error)
{
    g_autoptr(Plan) plan = plan_make(args, NULL, error);
    return plan && plan_print(plan, out, error);
}

static void show_action(const Args *args, GString *out)
{
    g_autoptr(List) words = args_to_words(args, true);
    g_autofree char *command = text_join_words(list_words(words));
    text_pairf(out, "#", "would do: %s", command);
}

/* An operation with a plan comes here only for a dry run. */
static bool answer(const Args *args, GString *out, GError **error)
{
    if (args->op->plan)
        return show_plan(args, out, error);
    if (args->op->flags & OP_ACTS && arg_flag(args, "dry-run")) {
        show_action(args, out);
        return true;
    }
    return args->op->answer(args, out, error);
}

/* What was appended before a failure is printed too, and that failure is the one to report. */
static bool print_answer(const Args *args, GError **error)
{
    g_autoptr(GString) out = g_string_new(NULL);
    if (answer(args, out, error))
        return print(out, error);
    print(out, NULL);
    return false;
}

/* A job whose id reaches nobody is withdrawn, so a closed pipe must not end this process first. */
static bool print_id(Workspace *ws, JobId id, GError **error)
{
    g_autoptr(GString) line = g_string_new(NULL);
    g_string_printf(line, JOB_ID "\n", id);
    (void)signal(SIGPIPE, SIG_IGN);
    if (!print(line, error)) {
        job_withdraw(ws, id, error);
        return false;
    }
    link_look(ws, id);
    return true;
}

static bool execute_as_job(const Args *args, GError **error)
{
    JobId id = submit_job(args, NULL, error);
    if (!id)
        return false;
    if (arg_flag(args, "detach"))
        return print_id(args->ws, id, error);
    g_autoptr(Job) job = job_load(args->ws, id, error);
    if (!job) {
        job_withdraw(args->ws, id, error);
        return false;
    }
    return job_follow(job, FOLLOW_LOG | FOLLOW_CANCELS, 0, error);
}

bool command_execute(Words words, GError **error)
{
    if (asks_for_help(words))
        return command_help(words, error);
    g_autoptr(Workspace) ws = workspace_open(NULL, error);
    if (!ws)
        return false;
    g_autofree char *cwd = g_get_current_dir();
    g_autoptr(Args) args = parse_command(ws, cwd, words, error);
    if (!args || !store_open(ws, false, error))
        return false;
    bool waits_its_turn = args->op->plan || arg_flag(args, "detach") || arg_given(args, "after");
    if (waits_its_turn && !arg_flag(args, "dry-run"))
        return execute_as_job(args, error);
    link_revive(ws);
    return print_answer(args, error);
}
