#include "recipes/backends/board/remote.h"

#include "core/base/text.h"
#include "core/store/objects.h"
#include "recipes/backends/board/survey.h"
#include "recipes/run/scratch.h"

#include <signal.h>

static bool enter(Shell *shell, Step *step, GError **error)
{
    Remote *remote = (Remote *)shell;
    g_autoptr(GString) survey = g_string_new(NULL);
    remote->agent = agent_start(step, &remote->address, remote->dir, survey, error);
    return remote->agent && survey_read(step->plan, remote, survey->str, error);
}

static const char *put(Shell *shell, Step *step, const char *path, const char *name, bool as_copy,
                       GError **error)
{
    Remote *remote = (Remote *)shell;
    const char *there = plan_string(step->plan, "./%s", name);
    Hash hash;
    if (!board_store_provide(&remote->store, remote->agent, step, path, &hash, error) ||
        !agent_tell(remote->agent, WORDS("put", as_copy ? "copy" : "link", hash.hex, there), error))
        return NULL;
    if (as_copy)
        json_set_text(remote->copies, there, hash.hex);
    return there;
}

static bool fail_by_status(const char *board, const Call *call, int status,
                           const ProgramOutput *log, GError **error)
{
    g_autofree char *lines = output_explain(log);
    int signal = shell_signal_of(status);
    const char *hint = signal == SIGKILL ? ", perhaps for lack of memory" : "";
    if (signal)
        return fail_status(error, status, "%s was ended by signal %d (%s) on %s%s%s", call->name,
                           signal, g_strsignal(signal), board, hint, lines);
    return fail_status(error, status, "%s exited with status %d on %s%s", call->name, status, board,
                       lines);
}

static bool call(Shell *shell, Step *step, Call *call, GError **error)
{
    const char *board = shell->machine.name;
    g_autoptr(List) request = list_of(WORDS("call", call->is_timed ? "timed" : "untimed"));
    list_add_all(request, call->spawn.env);
    list_add(request, "--");
    list_add_all(request, call->spawn.argv);
    if (!call->spawn.silent) {
        g_autofree char *command = text_join_words(call->spawn.argv);
        step_log(step, "+ %s: %s", board, command);
        step_record_command(step, call->spawn.argv);
    }
    g_autoptr(ProgramOutput) log = output_new(step, &call->spawn);
    Reply reply = {
        .log = log, .out = call->spawn.out, .copy = call->copy, .tick = call->spawn.tick};
    if (!agent_ask(((Remote *)shell)->agent, list_words(request), &reply, error))
        return false;

    /* The reply is `STATUS BEGAN ENDED [PEAK]`, with the times in seconds and the peak in KiB. */
    char *rest = NULL;
    int status = (int)strtol(reply.words, &rest, 10);
    if (rest == reply.words)
        return fail(error, EPROTO, "%s gave no exit status for %s", board, call->name);
    long double began = strtold(rest, &rest);
    long double ended = strtold(rest, &rest);
    if (call->spawn.peak_memory)
        *call->spawn.peak_memory = CLAMP(g_ascii_strtoll(rest, NULL, 10), 0, G_MAXINT64 >> 10)
                                   << 10;
    call->elapsed_ns = (double)(MAX(ended - began, 0) * 1e9L);
    return !status || fail_by_status(board, call, status, log, error);
}

static int forward(Shell *shell, int port, GError **error)
{
    int port_here = 0;
    int listener = shell_listen(&port_here, error);
    if (listener >= 0)
        agent_forward(((Remote *)shell)->agent, listener, port);
    return port_here;
}

static bool fail_to_fetch(const Remote *remote, const ProgramOutput *log, GError **error)
{
    g_autofree char *lines = output_explain(log);
    return fail(error, EIO, "cannot fetch the outputs from %s%s", remote->shell.machine.name,
                lines);
}

/* Takes the next file that the agent's `give` sends. */
static bool receive(Remote *remote, Step *step, const char *path, GError **error)
{
    if (!directory_make_parent(path, error))
        return false;
    g_auto(Fd) file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    if (file < 0)
        return fail_errno(error, "cannot make %s", path);
    g_autoptr(ProgramOutput) log = output_new(step, &(Spawn){.silent = true});
    Reply reply = {.log = log, .file = &file};
    if (!agent_await(remote->agent, &reply, error))
        return false;
    if (streq(reply.words, "missing"))
        return file_remove_tree(path, error);
    return streq(reply.words, "0") || fail_to_fetch(remote, log, error);
}

static List *fetch(Shell *shell, Step *step, Words names, GError **error)
{
    Remote *remote = (Remote *)shell;
    g_autoptr(List) request = list_of(WORDS("give"));
    list_add_all(request, names);
    if (!agent_begin(remote->agent, list_words(request), error))
        return NULL;
    List *paths = plan_list(step->plan);
    FOR_EACH_WORD (name, names) {
        const char *path = scratch_path(step->plan, plan_string(step->plan, "fetched/%s", name));
        if (!receive(remote, step, path, error))
            return NULL;
        list_add(paths, path);
    }
    return agent_await(remote->agent, &(Reply){0}, error) ? paths : NULL;
}

static bool remove_unchanged_copies(Remote *remote, GError **error)
{
    const char *name = NULL;
    Json *hash = NULL;
    json_object_foreach (remote->copies, name, hash)
        if (!agent_tell(remote->agent, WORDS("forget", json_string_value(hash), name), error))
            return false;
    return true;
}

/* The board chose the name, so it must be shown to stay among the artifacts. */
static bool check_output_name(const Remote *remote, const char *name, GError **error)
{
    g_autofree char *plain = g_canonicalize_filename(name, "/");
    if (name[0] == '.' && streq(name + 1, plain) && plain[1])
        return true;
    return fail(error, EPROTO, "%s lists an output outside its directory",
                remote->shell.machine.name);
}

/* Each name begins with `./`. */
static bool list_outputs(Remote *remote, Step *step, List *names, GError **error)
{
    g_autoptr(GString) found = g_string_new(NULL);
    g_autoptr(ProgramOutput) log = output_new(step, &(Spawn){.silent = true});
    Reply reply = {.log = log, .out = found};
    if (!agent_ask(remote->agent, WORDS("find", ".", "-type", "f", "-print0"), &reply, error))
        return false;
    if (!streq(reply.words, "0"))
        return fail_to_fetch(remote, log, error);
    for (const char *name = found->str; name < found->str + found->len; name += strlen(name) + 1) {
        if (!check_output_name(remote, name, error))
            return false;
        list_add(names, name);
    }
    return true;
}

static bool collect(Shell *shell, Step *step, GError **error)
{
    Remote *remote = (Remote *)shell;
    g_autoptr(List) names = list_new();
    if (!remove_unchanged_copies(remote, error) || !list_outputs(remote, step, names, error))
        return false;
    int count = 0;
    FOR_EACH (const char, name, names) {
        if (!shell_count_output(&count, error))
            return false;
        const List *paths = fetch(shell, step, WORDS(name), error);
        if (!paths)
            return false;
        const char *copy = paths->pdata[0];
        if (!artifact_add_file(step, name + strlen("./"), copy, false, NULL, error) ||
            !file_remove_tree(copy, error))
            return false;
    }
    return true;
}

static void leave(Shell *shell, bool wait)
{
    Remote *remote = (Remote *)shell;
    if (remote->agent)
        agent_stop(g_steal_pointer(&remote->agent), wait);
}

static Json *new_map(Plan *plan)
{
    return plan_own(plan, json_object(), json_decref);
}

Remote *remote_new(Plan *plan, const char *name, const BoardSettings *settings)
{
    static const ShellKind kind = {
        .enter = enter,
        .put = put,
        .call = call,
        .fetch = fetch,
        .collect = collect,
        .forward = forward,
        .leave = leave,
        .why_no_peak = "the board needs `time`, GNU's or busybox's",
    };
    Remote *remote = plan_new0(plan, Remote);
    *remote = (Remote){
        .address = settings->address,
        .dir = settings->dir,
        .store = {.idle = new_map(plan), .in_use = new_map(plan), .limit = settings->store_limit},
        .copies = new_map(plan),
    };
    shell_init(plan, &remote->shell, &kind, name, SHELL_CAN_ALL);
    remote->shell.machine.wrapper = settings->wrapper;
    return remote;
}
