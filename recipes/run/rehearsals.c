#include "recipes/run/rehearsals.h"

#include "recipes/player/emulation/rehearsal.h"
#include "recipes/run/play.h"
#include "recipes/run/play_schedule.h"
#include "recipes/run/scratch.h"

#define COUNTING_LIMIT_S 60 /* a call that takes an emulator longer is for an FPGA anyway */
#define SHORTEST_VECTOR 128

typedef struct {
    Step *step;
    Run *run;
    Emulator *emulator; /* NULL if none runs the module */
    const char *lack;   /* why its report may be wanting */
} Rehearsing;

static bool has_accelerator(const Schedule *schedule)
{
    FOR_EACH (const Task, task, schedule->call)
        if (task->kind == TASK_DISPATCH && task->kernel->has_accelerator)
            return true;
    return false;
}

/* Only the user's Spike can have an accelerator, which its `options` then load. */
static Emulator *find_emulator(Plan *plan, const Run *run, GError **error)
{
    const Schedule *schedule = run->play->schedule;
    const Machine *machine = run->machine;
    if (machine->emulator)
        return machine->emulator;
    if (schedule->isa.arch && !streq(schedule->isa.arch, "riscv64")) {
        fail(error, ENOEXEC, "no emulator runs code for %s", schedule->isa.arch);
        return NULL;
    }
    int bits = MAX(SHORTEST_VECTOR, MAX(schedule->isa.vector_bits, machine->isa.vector_bits));
    Json *config = plan_own(plan, config_load(plan->ws, "spike"), json_decref);
    Emulator *spike =
        has_accelerator(schedule) ? emulator_find_spike(plan, config, bits, NULL) : NULL;
    if (spike && emulator_has_extensions(spike))
        return spike;
    Json *qemu = plan_own(plan, config_load(plan->ws, "qemu"), json_decref);
    return emulator_find_qemu(plan, qemu, bits, error);
}

/* The report belongs to the plan, and is empty without an emulator. */
static const Report *ask(const Rehearsing *rehearsing, const Schedule *schedule, double limit_s,
                         GError **error)
{
    Plan *plan = rehearsing->step->plan;
    Rehearsal rehearsal = {
        .emulator = rehearsing->emulator,
        .path = scratch_path(plan, "rehearsal.elf"),
        .processor_word = run_processor_word(rehearsing->run),
        .profiles = true,
        .limit_s = limit_s,
    };
    Report *report = rehearsing->emulator ? rehearse(rehearsing->step, &rehearsal, schedule, error)
                                          : report_new();
    return report ? plan_own(plan, report, player_report_free) : NULL;
}

static void log_count(const Rehearsing *rehearsing, const Report *report)
{
    Step *step = rehearsing->step;
    g_autoptr(Result) counted = result_new();
    report_describe(report, counted);
    const Measurement *call = array_item(counted->measurements, 0);
    if (!call) {
        g_autofree char *fault = report_fault(report);
        const char *why = rehearsing->lack;
        step_log(step, "# the instructions to expect are not known: %s%s%s", why, fault ? ": " : "",
                 fault ? fault : "");
        return;
    }
    uint64_t start_up = report_start_up(report);
    const char *text = plan_string(
        step->plan, "%.0f instructions in a call, and %" G_GUINT64_FORMAT " to start up",
        call->mean, start_up);
    step_log(step, "# expect %s", text);
    step_fact(step, "expect", text);
    rehearsing->run->play->longest_task = report_longest_task(report);
}

static bool is_simulation(const Run *run)
{
    return run->machine->can & HAS_CONSOLE;
}

static bool rehearse_call(const Rehearsing *rehearsing, GError **error)
{
    const Run *run = rehearsing->run;
    bool locates = run->options.locates;
    if (locates && !rehearsing->emulator)
        return fail(error, ENOEXEC, "--locate has nothing to compare with: %s", rehearsing->lack);
    run->play->rehearsal =
        ask(rehearsing, run->play->schedule, locates ? 0 : COUNTING_LIMIT_S, error);
    if (run->play->rehearsal && is_simulation(run))
        log_count(rehearsing, run->play->rehearsal);
    return run->play->rehearsal != NULL;
}

static bool make_excerpt(const Rehearsing *rehearsing, GError **error)
{
    Step *step = rehearsing->step;
    const Run *run = rehearsing->run;
    const char *glob = run->options.only_dispatch;
    g_autoptr(Schedule) question = play_schedule_make(step->plan, run, error);
    if (!question || !excerpt_ask(question, glob, error))
        return false;
    const Report *answer = ask(rehearsing, question, 0, error);
    if (!answer)
        return false;
    Excerpt *excerpt = excerpt_make(run->play->schedule, glob, answer);
    run->play->excerpt = plan_own(step->plan, excerpt, excerpt_free);
    guint made_up = excerpt->dispatches - excerpt->with_real_inputs;
    g_autofree char *fault = report_fault(answer);
    if (made_up)
        step_log(step, "# %u of the %u dispatches get zeros as inputs, for want of real ones: %s",
                 made_up, excerpt->dispatches, fault ? fault : rehearsing->lack);
    return true;
}

static bool rehearse_run(Step *step, GError **error)
{
    Run *run = step->data;
    g_autoptr(GError) lack = NULL;
    Rehearsing rehearsing = {.step = step, .run = run};
    rehearsing.emulator = find_emulator(step->plan, run, &lack);
    rehearsing.lack = lack ? lack->message : "the emulator did not finish";
    if (run->options.only_dispatch && !make_excerpt(&rehearsing, error))
        return false;
    if (!is_simulation(run) && !run->options.locates)
        return true;
    /* A model that does not fit the machine is refused before an emulator spends time on it. */
    return play_pack(step, run, error) && rehearse_call(&rehearsing, error);
}

void rehearsals_plan(Plan *plan, Run *run)
{
    if (!is_simulation(run) && !run->options.locates && !run->options.only_dispatch)
        return;
    Step *step = plan_call(plan, "rehearse", rehearse_run, run);
    step_need(step, NEED_CPU, 1);
    step_need(step, NEED_MACHINE, NEED_SHARED);
}
