#include "recipes/backends/board/board.h"

#include "core/base/text.h"
#include "recipes/backends/board/remote.h"
#include "recipes/backends/shell/measure.h"
#include "recipes/backends/shell/runtime_check.h"
#include "recipes/backends/shell/runtime_probe.h"
#include "recipes/run/question.h"
#include "recipes/run/runtime.h"
#include "recipes/run/scratch.h"

/* Other names for the same board meet at the lock that is on the board itself. */
static char *device(const Backend *backend)
{
    const char *host = json_get_text(backend->config, "host");
    const char *port = json_get_text(backend->config, "port");
    if (!host)
        return NULL;
    const char *at = strrchr(host, '@');
    g_autofree char *lower = g_ascii_strdown(at ? at + 1 : host, -1);
    return g_strdup_printf("board@%s:%s", lower, port ? port : "22");
}

static void show(const Backend *backend, GString *out)
{
    const char *host = json_get_text(backend->config, "host");
    text_pair(out, "host", host ? host : "none: write `host NAME` to config");
}

const char *board_runtime(Plan *plan, const Backend *backend)
{
    const char *named = runtime_named(plan->args, backend->config);
    return runtime_choose(plan, streq(named, RUNTIME_PLAYER) ? NULL : named,
                          yaml_text(backend->recipe->root, "merlin.profile"));
}

static Remote *open_remote(Plan *plan, const Backend *backend, GError **error)
{
    if (!json_get_text(backend->config, "host")) {
        fail(error, EDESTADDRREQ,
             "%s has no host; write `host NAME` to backends/%s/config, or run `merlinfs backend "
             "config %s host=NAME`",
             backend->name, backend->name, backend->name);
        return NULL;
    }
    BoardSettings settings = {0};
    if (!board_settings_read(plan, backend->config, &settings, error))
        return NULL;
    Remote *remote = remote_new(plan, backend->name, &settings);
    remote->shell.device = plan_own(plan, device(backend), g_free);
    remote->shell.runtime = board_runtime(plan, backend);
    remote->shell.may_lack_runtime = !runtime_named(plan->args, backend->config);
    remote->shell.machine.packing.processor_word = recipe_processor_word(backend->recipe->root);
    if (runtime_is_player(plan->args, backend->config))
        remote->shell.machine.can |= USES_PLAYER;
    return remote;
}

static bool plan_on_board(Plan *plan, Machine *machine, Batch *batch, GError **error)
{
    if (plan->mode == PLAN_DRY_RUN)
        plan_note(plan, "the last command would run on %s, after sending what is not there yet",
                  ((Remote *)machine)->address.host);
    return measure_plan(plan, machine, batch, error);
}

Machine *board_open(Plan *plan, const Backend *backend, const Args *run_args, Words ssh_options,
                    GError **error)
{
    Remote *remote = open_remote(plan, backend, error);
    if (!remote)
        return NULL;
    remote->address.options = ssh_options;
    if (arg_flag(run_args, "tracy"))
        remote->address.keep_s = 0; /* a kept connection cannot forward a port */
    remote->shell.machine.plan = plan_on_board;
    return &remote->shell.machine;
}

static Machine *open_board(Plan *plan, const Backend *backend, GError **error)
{
    return board_open(plan, backend, plan->args, NULL, error);
}

static void log_board(Step *step, const Remote *remote)
{
    const Machine *machine = &remote->shell.machine;
    const Json *details = machine->hardware->details;
    g_autoptr(GString) text = g_string_new(NULL);
    text_pair(text, "reachable", "yes");
    text_pair(text, "address", json_get_text(details, "address"));
    text_pair(text, "name", machine->hardware->name);
    text_pair(text, "board", json_get_text(details, "board"));
    text_pair(text, "kernel", json_get_text(details, "kernel"));
    text_pair(text, "cpu", machine->hardware->cpu);
    text_pair(text, "isa", json_get_text(details, "isa"));
    text_pair(text, "arch", machine->isa.arch);
    text_pairf(text, "cores", "%d", machine->cpus);
    if (machine->isa.vector_bits)
        text_pairf(text, "vectors", "RVV, %d bits", machine->isa.vector_bits);
    else
        text_pair(text, "vectors", "no RVV");
    text_pairf(text, "free_mib", "%" G_GINT64_FORMAT, remote->store.free >> 20);
    text_pairf(text, "stored_mib", "%" G_GINT64_FORMAT, remote->store.bytes >> 20);
    step_log_text(step, text->str, text->len, NULL);
}

static bool leave(Step *step, GError **error)
{
    Remote *remote = step->data;
    shell_leave(&remote->shell, true);
    return scratch_remove(step->plan, error);
}

static bool check(Step *step, GError **error)
{
    Remote *remote = step->data;
    if (!shell_enter(&remote->shell, step, error))
        return false;
    log_board(step, remote);
    return shell_check_runtime(&remote->shell, step, error) && leave(step, error);
}

/* All of it belongs to the plan. */
typedef struct {
    const Backend *backend;
    Shell *shell;
    RunOptions options;
} Question;

static bool leave_after_question(Step *step, GError **error)
{
    const Question *question = step->data;
    shell_leave(question->shell, true);
    return scratch_remove(step->plan, error);
}

static bool ask(Step *step, GError **error)
{
    const Question *question = step->data;
    Shell *shell = question->shell;
    bool is_absent = false;
    if (!shell_enter(shell, step, error) ||
        !runtime_probe_absence(shell, step, &question->options, &is_absent, error))
        return false;
    if (is_absent) {
        question_take_absence(step, question->backend);
        return leave_after_question(step, error);
    }
    step_log(step, "# asking the run-time of %s which modules it loads", shell->machine.name);
    Versions answer;
    if (!runtime_probe(shell, step, &question->options, &answer, error))
        return false;
    question_take_answer(step, question->backend, answer);
    return leave_after_question(step, error);
}

static bool plan_question(Plan *plan, const Backend *backend, Machine *machine, GError **error)
{
    Question *question = plan_new0(plan, Question);
    *question = (Question){.backend = backend, .shell = (Shell *)machine};
    if (!run_options_read(plan, plan->args, false, &question->options, error))
        return false;
    plan_hold_device(plan, question->shell->device, NULL, NULL);
    Step *step = plan_call(plan, "ask", ask, question);
    step->cleanup = leave_after_question;
    plan_release(plan);
    return true;
}

static bool plan_board_check(Plan *plan, const Backend *backend, GError **error)
{
    Remote *remote = open_remote(plan, backend, error);
    if (!remote)
        return false;
    plan_hold_device(plan, remote->shell.device, NULL, NULL);
    Step *step = plan_call(plan, "check", check, remote);
    step->cleanup = leave;
    plan_release(plan);
    return true;
}

const BackendKind board_kind = {
    .modes = WORDS("board"),
    .keys = board_keys,
    .open = open_board,
    .plan_check = plan_board_check,
    .device = device,
    .plan_question = plan_question,
    .show = show,
};
