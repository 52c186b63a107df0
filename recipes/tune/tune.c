#include "recipes/tune/tune.h"

#include "core/base/embedded.h"
#include "core/base/files.h"
#include "core/base/text.h"
#include "core/runner/children.h"
#include "recipes/backends/backends.h"
#include "recipes/backends/chipyard/backend.h"
#include "recipes/backends/chipyard/simulator.h"
#include "recipes/backends/commands.h"
#include "recipes/chipyard/commands/subject.h"
#include "recipes/run/plain_build.h"
#include "recipes/run/question.h"
#include "recipes/run/scratch.h"
#include "recipes/tune/conclusion.h"

#include <fcntl.h>

/* In which the last jobs are cancelled and the winner is saved. */
#define WIND_UP_S 2.0
#define WIND_UP_OF_SIMULATOR_S 120.0
#define LONGEST_BUDGET_S (365.0 * 24 * 60 * 60)

/* All of it belongs to the plan. */
typedef struct {
    const Tuning *tuning;
    const Tuning *emulated; /* or NULL */
    Fd turn;                /* the lock of the backend's searches */

    Search *search;
    Turns turns;
    const char *saved_gain; /* NULL unless a winner was saved before */
    bool has_saved_point;   /* the space has that winner */
    Point saved_point;
    bool was_stopped;
    bool has_concluded;
} Tune;

/* Two searches on one backend would each get half of their budget. */
static bool await_turn(Step *step, Tune *tune, GError **error)
{
    const char *backend = tune->tuning->run->backend->name;
    const char *path =
        plan_string(step->plan, "%s/searches/%s.lock", step->plan->ws->state, backend);
    if (!directory_make_parent(path, error))
        return false;
    tune->turn = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (tune->turn < 0)
        return fail_errno(error, "cannot create %s", path);
    const char *what = plan_string(step->plan, "for another search on %s", backend);
    return step_lock(tune->turn, F_WRLCK, 0, what, error) && step_begin(step, error);
}

static bool find_saved_winner(Tune *tune, GError **error)
{
    const Tuning *tuning = tune->tuning;
    const char *stem = tuning->run->compilation->model.stem;
    g_autoptr(GPtrArray) winners = winners_load(tuning->plan->ws, stem, error);
    if (!winners || !tuning->call)
        return winners != NULL;
    g_autoptr(Winner) blank = conclusion_blank_winner(tuning);
    const Winner *saved = winners_find_like(winners, blank);
    if (!saved)
        return true;
    tune->saved_gain = plan_string(tuning->plan, "%s", saved->gain ? saved->gain : "unknown");
    g_autoptr(List) settings = list_new();
    FOR_EACH (const char, setting, saved->choices) {
        int choice = 0, value = 0;
        bool is_settled = g_str_has_prefix(setting, "threads=") &&
                          !space_find_setting(tuning->space, setting, &choice, &value);
        if (!is_settled)
            list_add(settings, setting);
    }
    tune->has_saved_point = point_read(tuning->space, list_words(settings), &tune->saved_point);
    return true;
}

static void announce(Step *step, const Tuning *tuning)
{
    const Choice *choice = tuning->space->choices->pdata[CHOICE_COMPILER];
    g_autoptr(List) compilers = list_new();
    FOR_EACH (const Value, compiler, choice->values)
        list_add(compilers, compiler->name);
    step_record_extension(step, SEARCHED_COMPILERS, json_from_words(list_words(compilers)));
    g_autofree char *names = list_join(compilers, ", ");
    step_log(step, "# searching for up to %s, with %s", arg_text(step->plan->args, "budget"),
             names);
}

/* One that the search could never have come to gives way, since the user has asked for another. */
static bool keeps_saved_winner(const Tune *tune)
{
    if (!tune->has_saved_point)
        return tune->saved_gain && tune->was_stopped;
    const Candidate *saved = candidates_find(tune->search->trials.candidates, &tune->saved_point);
    return !saved || !(saved->is_lasting || saved->fate == FATE_FAR_BEHIND);
}

static bool conclude(Tune *tune, GError **error)
{
    Search *search = tune->search;
    tune->has_concluded = true;
    memory_save(search->memory, search->trials.candidates);
    bool keeps_saved = keeps_saved_winner(tune);
    if (tune->saved_gain && !tune->has_saved_point && !keeps_saved)
        step_log(search->trials.step,
                 "# the saved winner is not among this search's choices; its gain was %s",
                 tune->saved_gain);
    bool is_published = conclusion_publish(search, &tune->turns, keeps_saved, error);
    scratch_remove(tune->tuning->plan, NULL);
    return is_published;
}

static bool run_search(Step *step, GError **error)
{
    Tune *tune = step->data;
    if (!await_turn(step, tune, error) || !find_saved_winner(tune, error))
        return false;
    step_set_timeout(0); /* it is each candidate's */
    double budget_s = arg_seconds(step->plan->args, "budget");
    double wind_up_s = tuning_is_dear(tune->tuning) ? WIND_UP_OF_SIMULATOR_S : WIND_UP_S;
    double working_s = budget_s - MIN(wind_up_s, budget_s / 10);
    int64_t deadline = g_get_monotonic_time() + (int64_t)(working_s * G_USEC_PER_SEC);
    announce(step, tune->tuning);

    Search *search = tune->search = search_new(step, tune->tuning);
    if (tune->has_saved_point)
        g_array_append_val(search->first, tune->saved_point);
    if (tune->emulated) {
        search->emulator = search_new(step, tune->emulated);
        search->emulator->only_weeds = true;
    }
    return search_explore(search, deadline, error) && finals_hold(search, &tune->turns, error) &&
           conclude(tune, error);
}

static bool keep_best_so_far(Step *step, GError **error)
{
    Tune *tune = step->data;
    if (!tune->search || tune->has_concluded)
        return true;
    bool have_ended = children_cancel(step, error);
    tune->was_stopped = true;
    if (!tune->search->ending)
        tune->search->ending = "it was stopped";
    conclude(tune, NULL);
    return have_ended;
}

static bool check_options(const Args *args, GError **error)
{
    if (!arg_given(args, "model"))
        return fail_syntax(error, "tune needs MODEL: a .mlir, .mlirbc or .onnx file");
    if (arg_given(args, "check") && !arg_flag(args, "check"))
        return fail_syntax(error, "only right code may win, so every candidate is checked; give "
                                  "--expect or --tolerance in place of --no-check");
    double budget_s = arg_seconds(args, "budget");
    if (budget_s <= 0 || budget_s > LONGEST_BUDGET_S)
        return fail_syntax(error, "--budget takes a time such as 10m, above 0 and up to a year");
    if (arg_given(args, "candidates") && arg_int(args, "candidates") < 1)
        return fail_syntax(error, "--candidates takes a number from 1");
    Words of_one_run =
        WORDS("output-dir", "reuse-imported-mlir", "tracy", "dump-artifacts", "dump-phases",
              "dump-compilation-phases-to", "dump-graph", "build-benchmarks", "dispatches",
              "only-dispatch", "locate", "save-outputs", "trial");
    return run_options_refuse(args, of_one_run,
                              "is for one run; give it to `run --tuned` afterwards", error) &&
           run_options_refuse(args, WORDS("sweep", "base-flag", "tuned"),
                              "chooses flags, as the search does; add yours to " SPACE_FILE, error);
}

/* The compilers of --build-dir are for one search to choose from. */
static bool plan_sweep(Plan *plan, const Backend *backend, GError **error)
{
    const char *target = run_target(backend, plan->args);
    g_autoptr(Args) args = args_copy(plan->args);
    arg_set(args, "build-dir", NULL);
    if (target && !sweep_plan(plan, args, target, error))
        return false;
    FOR_EACH (Child, child, plan->children)
        arg_set(child->args, "build-dir", arg_text(plan->args, "build-dir"));
    return true;
}

static void close_turn(Tune *tune)
{
    fd_close(&tune->turn);
    g_free(tune);
}

static bool plan_search(Plan *plan, const Backend *backend, const Machine *machine, GError **error)
{
    Tune *tune = plan_own(plan, g_new0(Tune, 1), close_turn);
    tune->turn = -1;
    tune->tuning = tuning_new(plan, backend, machine, error);
    if (!tune->tuning || !find_saved_winner(tune, error))
        return false;
    tune->emulated = tuning_on_emulator(tune->tuning);
    Step *step = plan_call(plan, "tune", run_search, tune);
    step->flags = STEP_PREPARES;
    step->cleanup = keep_best_so_far;
    if (plan->mode != PLAN_DRY_RUN)
        return true;
    plan_note(plan, "the search would start from this, and go on for up to %s",
              arg_text(plan->args, "budget"));
    return plan_child(plan, args_copy(tune->tuning->args), "start", error) != NULL;
}

static bool plan_tune(Plan *plan, const Args *args, GError **error)
{
    const Backend *backend = backend_for_plan(plan, arg_text(args, "backend"), error);
    if (!backend || !backend_check_options(backend, args, error) || !check_options(args, error) ||
        !run_check_request(args, error) || !plan_sweep(plan, backend, error))
        return false;
    if (plan->children->len)
        return true;
    Machine *machine = backend->kind->open(plan, backend, error);
    if (!machine)
        return false;
    if (!(machine->can & (CAN_TIME | USES_PLAYER)))
        return fail(error, EINVAL,
                    "%s measures nothing with IREE's run-time; give --runtime " RUNTIME_PLAYER,
                    machine->name);
    question_prepare(plan, backend, machine);
    if (machine->runtime_source == RUNTIME_TO_ASK && plan->mode == PLAN_JOB)
        return backend->kind->plan_question(plan, backend, machine, error);
    return plan_search(plan, backend, machine, error);
}

static bool show_space(const Args *args, GString *out, GError **error)
{
    g_string_append(out, embedded_text(BUILT_IN_SPACE));
    return true;
}

static const Option tune_options[] = {
    {"budget", OPTION_DURATION, .value = "90s|10m|6h", .help = "the most time for each model",
     .fallback = "10m"},
    {"candidates", OPTION_INT, .value = "N", .help = "try no more than this many new ones"},
    {"afresh", OPTION_FLAG, .help = "forget what earlier searches have found"},
    {"space", OPTION_INPUT, .value = "FILE",
     .help = "choose only from this; else from `tuned space` and the workspace's " SPACE_FILE},
    {"allow", OPTION_TEXT, REPEATED, "CHANGE", "also try what changes this",
     .choices = WORDS(PRECISION, INSTRUCTIONS)},
    {0},
};

static const Operation operations[] = {
    {"tune",
     "Find the compiler, flags and threads with which models run fastest, and are right",
     "backends/{backend}/tune",
     OP_WRITE,
     {backend_option, input_options, tune_options, call_options, run_options, compile_options,
      chipyard_run_options, simulator_options, chipyard_root_option},
     plan_tune},
    {"tuned space", "Show what `tune` chooses from, which a workspace's " SPACE_FILE " extends",
     WINNERS "/space", .answer = show_space},
    {0},
};

const Subject tune_subject = {.operations = operations};
