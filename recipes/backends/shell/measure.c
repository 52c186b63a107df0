#include "recipes/backends/shell/measure.h"

#include "core/base/text.h"
#include "recipes/backends/shell/tracy.h"
#include "recipes/run/judge.h"
#include "recipes/run/module.h"
#include "recipes/run/output/printout.h"
#include "recipes/run/output/statistics.h"
#include "recipes/run/play.h"
#include "recipes/run/runtime.h"

#define LONGEST_ERROR 1000
#define ELAPSED "elapsed"

/* All of it belongs to the plan. */
typedef struct {
    Shell *shell;
    Batch *batch;
    Run *run;
    Tracy *tracy; /* NULL without --tracy */

    /* While the run's commands are executed. */
    Outcome *outcome;
    Printout *printout;
    size_t row_count;
    Timings *elapsed;
    int64_t resident_peak; /* of the last command, or 0 */
    Statistics statistics;
} Measuring;

static bool put_file(Step *step, Shell *shell, RunFile *file, GError **error)
{
    const ShellKind *kind = shell->kind;
    file->there = kind->put(shell, step, file->path, file->name, run_file_is_copy(file), error);
    if (file->there && file->role == ROLE_MODULE && strchr(file->there, '@'))
        file->there = kind->put(shell, step, file->path, file->name, true, error);
    return file->there != NULL;
}

static bool put_files(Step *step, Shell *shell, const Command *command, GError **error)
{
    g_autoptr(List) mkdir = list_of(WORDS("mkdir", "-p", "--"));
    bool has_directories = false;
    FOR_EACH (RunFile, file, command->files) {
        if (file->there)
            continue;
        if (file->role == ROLE_DIRECTORY) {
            file->there = file->name;
            list_add(mkdir, file->name);
            has_directories = true;
        } else if (!put_file(step, shell, file, error)) {
            return false;
        }
    }
    Call call = {.spawn = {.argv = list_words(mkdir), .silent = true}, .name = "mkdir"};
    return !has_directories || shell->kind->call(shell, step, &call, error);
}

/* IREE's tools print some of their errors among their outputs. */
static char *explain(const GError *cause, const GString *output)
{
    g_autoptr(GRegex) status =
        g_regex_new("^.*[A-Z_]{7}; .*", G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (!output || !g_regex_match(status, output->str, 0, &match))
        return g_strdup(cause->message);
    g_autofree char *line = g_match_info_fetch(match, 0);
    g_autofree char *shown = text_one_line(line, LONGEST_ERROR);
    return g_strconcat(cause->message, "\n", shown, NULL);
}

static void take_line(Step *step, const char *line)
{
    const Measuring *measuring = step->data;
    if (!report_take_line(measuring->outcome->report, line))
        printout_take_line(measuring->printout, line);
}

static bool watch_capture(Step *step, GError **error)
{
    const Measuring *measuring = step->data;
    return tracy_check(step, measuring->tracy, error);
}

static bool take_statistics(Step *step, const char *line)
{
    Measuring *measuring = step->data;
    return statistics_take_line(&measuring->statistics, line);
}

/* The size of an emulated process cannot be seen, so IREE is asked for that of its buffers. */
static void ask_for_peak_memory(Measuring *measuring, List *argv, Spawn *spawn)
{
    if (!measuring->shell->is_emulated) {
        spawn->peak_memory = &measuring->resident_peak;
    } else if (!measuring->run->is_program) {
        list_add(argv, STATISTICS_FLAG);
        spawn->trim_lines = true;
        spawn->take_line = take_statistics;
    }
}

/* IREE reads the whole module, which is in none of its buffers. */
static void note_peak_memory(Measuring *measuring)
{
    const Statistics *statistics = &measuring->statistics;
    int64_t peak = measuring->resident_peak;
    if (statistics->peak && !statistics->is_incomplete)
        peak = statistics->peak + file_size_or_zero(measuring->run->file);
    outcome_note_peak_memory(measuring->outcome, peak);
}

static const char *why_no_peak(const Measuring *measuring)
{
    if (measuring->tracy)
        return "Tracy's records would count";
    if (!measuring->shell->is_emulated)
        return measuring->shell->kind->why_no_peak;
    if (measuring->run->is_program)
        return "an emulator hides that of a program";
    if (measuring->statistics.is_incomplete)
        return "in an emulator, this release of IREE tells it only with --device local-sync";
    return "this run-time was built without statistics";
}

static bool take_written(Step *step, Measuring *measuring, const Command *command, GError **error)
{
    if (!command->written || !*command->written)
        return true;
    Shell *shell = measuring->shell;
    const List *paths = shell->kind->fetch(shell, step, command->written, error);
    if (!paths)
        return false;
    FOR_EACH (const char, path, paths) {
        if (!file_exists(path))
            break;
        g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, error);
        if (!file)
            return false;
        g_ptr_array_add(measuring->outcome->files, g_mapped_file_get_bytes(file));
    }
    return true;
}

static void note_failure(Measuring *measuring, const GError *cause, const GString *output)
{
    Outcome *outcome = measuring->outcome;
    outcome->result->verdict = shell_signal_of(cause->code) ? VERDICT_KILLED : VERDICT_FAILED;
    outcome->result->exit = cause->code;
    outcome->complaint = explain(cause, output);
    outcome_explain_illegal_instruction(outcome, measuring->run->is_program);
}

/* For a command that has failed or was stopped. `output` may be NULL. */
static void note_last_activity(Step *step, const Measuring *measuring, const GString *output)
{
    Outcome *outcome = measuring->outcome;
    if (output && measuring->run->play)
        outcome_take_printed(outcome, output);
    if (!step_timed_out())
        return;
    outcome->result->verdict = VERDICT_TIMEOUT;
    const char *activity = judge_last_activity(step->plan, outcome);
    step_set_stage(step, plan_string(step->plan, "measure%s", activity));
}

/* A command that fails sets the verdict. Any other failure is the step's. */
static bool execute(Step *step, Measuring *measuring, const Command *command, GError **error)
{
    Outcome *outcome = measuring->outcome;
    g_autoptr(List) argv = command_words(command);
    g_autoptr(List) env = list_of(command->env);
    g_autoptr(GString) output = command->is_captured ? g_string_new(NULL) : NULL;
    if (command->is_traced && !tracy_start(step, measuring->tracy, measuring->shell, env, error))
        return false;
    Call call = {
        .spawn = {.env = list_words(env), .out = output},
        .name = command->name,
        .copy = measuring->run->stdout_copy,
        .is_timed = command->purpose == PURPOSE_PROGRAM,
    };
    if (command->gives_peak_memory)
        ask_for_peak_memory(measuring, argv, &call.spawn);
    call.spawn.argv = list_words(argv);
    call.spawn.tick = command->is_traced ? watch_capture : NULL;
    step->on_line = command->is_captured ? NULL : take_line;
    g_autoptr(GError) cause = NULL;
    bool has_succeeded = measuring->shell->kind->call(measuring->shell, step, &call, &cause);
    step->on_line = NULL;
    printout_end_process(measuring->printout);

    if (has_succeeded) {
        if (output)
            g_ptr_array_add(outcome->outputs, g_steal_pointer(&output));
        if (call.is_timed)
            timings_add(measuring->elapsed, ELAPSED, call.elapsed_ns);
        if (command->gives_peak_memory)
            note_peak_memory(measuring);
        return take_written(step, measuring, command, error);
    }
    note_last_activity(step, measuring, output);
    if (cause->domain != EXIT_STATUS)
        return fail_with(error, &cause);
    note_failure(measuring, cause, output);
    return true;
}

static bool execute_all(Step *step, Measuring *measuring, GError **error)
{
    FOR_EACH (const Command, command, measuring->run->commands) {
        if (command->progress)
            step_progress(step, "%s", command->progress);
        if (!put_files(step, measuring->shell, command, error) ||
            !execute(step, measuring, command, error))
            return false;
        if (measuring->outcome->complaint)
            break;
    }
    return true;
}

/* The program's own timings come first, since they leave out its start. */
static void report(Measuring *measuring)
{
    Measurements *measurements = measuring->outcome->result->measurements;
    printout_finish(measuring->printout);
    bool has_own_elapsed = false;
    FOR_EACH (const Measurement, measurement, measurements)
        has_own_elapsed |= streq(measurement->name, ELAPSED);
    if (!has_own_elapsed)
        timings_move_to(measuring->elapsed, measurements);
    g_ptr_array_add(measuring->batch->outcomes, g_steal_pointer(&measuring->outcome));
}

static bool finish_passed(Step *step, Measuring *measuring, GError **error)
{
    Shell *shell = measuring->shell;
    if (measuring->run->is_program && !shell->kind->collect(shell, step, error))
        return false;
    shell_leave(shell, false);
    if (measuring->tracy && !tracy_finish(step, measuring->tracy, shell, error))
        return false;
    if (measuring->outcome->result->peak_memory == NO_NUMBER && !play_is_whole_run(measuring->run))
        step_log(step, "# no peak memory: %s", why_no_peak(measuring));
    measuring->outcome->result->verdict = VERDICT_PASSED;
    report(measuring);
    return true;
}

static void finish_failed(Step *step, Measuring *measuring)
{
    Shell *shell = measuring->shell;
    if (measuring->run->is_program)
        shell->kind->collect(shell, step, NULL); /* its files may tell why */
    shell_leave(shell, true);
    report(measuring);
}

static bool execute_afresh(Step *step, Measuring *measuring, GError **error)
{
    g_clear_pointer(&measuring->outcome, outcome_free);
    measuring->outcome = outcome_new();
    measuring->printout = plan_own(
        step->plan, printout_new(measuring->outcome->result, &measuring->row_count), printout_free);
    measuring->elapsed = plan_own(step->plan, timings_new(), timings_free);
    return execute_all(step, measuring, error);
}

static bool measure(Step *step, GError **error)
{
    Measuring *measuring = step->data;
    if (!shell_enter(measuring->shell, step, error) ||
        !batch_check(step, measuring->batch, error) || !execute_afresh(step, measuring, error))
        return false;
    const Outcome *first = measuring->outcome;
    bool lacks_first_tool = first->result->exit == STATUS_NOT_FOUND && !first->outputs->len;
    if (lacks_first_tool && module_go_on_without_runner(step->plan, measuring->run) &&
        !execute_afresh(step, measuring, error))
        return false;
    if (!measuring->outcome->complaint)
        return finish_passed(step, measuring, error);
    finish_failed(step, measuring);
    return true;
}

/* Of the ways in which the step can fail, only a timeout says something about what ran. */
static bool clean_up(Step *step, GError **error)
{
    Measuring *measuring = step->data;
    shell_leave(measuring->shell, true);
    if (measuring->outcome && measuring->outcome->result->verdict == VERDICT_TIMEOUT)
        report(measuring);
    g_clear_pointer(&measuring->outcome, outcome_free);
    return true;
}

static Step *add_step(Plan *plan, Measuring *measuring)
{
    const Shell *shell = measuring->shell;
    const Run *run = measuring->run;
    if (shell->device)
        plan_hold_device(plan, shell->device, NULL, NULL);
    tool_hold(plan, run->benchmark ? run->benchmark : run->runner);
    Step *step = plan_call(plan, "measure", measure, measuring);
    step->cleanup = clean_up;
    plan_release(plan);
    if (shell->machine_need)
        step_need(step, NEED_MACHINE, shell->machine_need);
    if (shell->machine_need == NEED_SHARED)
        step_need(step, NEED_CPU, 1);
    return step;
}

bool measure_plan(Plan *plan, Machine *machine, Batch *batch, GError **error)
{
    Shell *shell = (Shell *)machine;
    g_assert(batch->runs->len == 1);
    Run *run = batch->runs->pdata[0];
    Measuring *measuring = plan_new0(plan, Measuring);
    *measuring = (Measuring){.shell = shell, .batch = batch, .run = run};
    if (run->options.is_traced) {
        measuring->tracy = tracy_new(plan, run, error);
        if (!measuring->tracy)
            return false;
    }
    Step *step = add_step(plan, measuring);
    if (plan->mode != PLAN_DRY_RUN)
        return true;
    step->argv = batch_preview(plan, run, error);
    return step->argv != NULL;
}
