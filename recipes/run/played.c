#include "recipes/run/played.h"

#include "recipes/player/emulation/locate.h"
#include "recipes/run/check.h"
#include "recipes/run/outputs.h"
#include "recipes/run/play.h"
#include "recipes/run/reference.h"

/* NULL if the emulator's hashes can judge this machine. */
static const char *why_excerpt_is_unchecked(const Run *run)
{
    const Excerpt *excerpt = run->play->excerpt;
    if (run->options.check == STATED_NO)
        return "--no-check was given";
    if (run->machine->emulator)
        return "only an emulator could judge single dispatches, and this is one";
    if (excerpt->checked < excerpt->dispatches)
        return "an emulator did not run all these dispatches, or saw one change nothing";
    return NULL;
}

static void check_excerpt(const Run *run, const Report *report, Result *result)
{
    const Excerpt *excerpt = run->play->excerpt;
    result_set_text(&result->unchecked, why_excerpt_is_unchecked(run));
    if (run->options.check == STATED_NO || run->machine->emulator || !excerpt->checked)
        return;
    const Task *wrong = excerpt_find_wrong(excerpt, report);
    g_autofree char *name = wrong ? locate_describe(wrong) : NULL;
    if (wrong && wrong->kernel->has_unordered_sums) {
        g_free(result->unchecked);
        result->unchecked = g_strdup_printf("%s differs from the emulator's, but adds floats in an "
                                            "order that each machine may choose",
                                            name);
        return;
    }
    if (wrong)
        result_set_text(&result->unchecked, NULL);
    result->check.was_made = true;
    result_set_text(&result->check.reference, REFERENCE_EMULATOR);
    result_set_text(&result->check.difference, name);
}

/* Without a check, which has a tolerance, a difference is all that there is to go by. */
static void locate(Step *step, const Run *run, Outcome *outcome)
{
    Result *result = outcome->result;
    bool is_fault = false;
    result->located =
        locate_difference(run->play->schedule, outcome->report, run->play->rehearsal, &is_fault);
    step_log(step, "located: %s", result->located);
    step_fact(step, "located", result->located);
    if (is_fault && !run->reference && result->verdict == VERDICT_PASSED) {
        result->verdict = VERDICT_FAILED;
        outcome->complaint = g_strdup(result->located);
    }

    /* These include the clearing and the hashing. */
    g_ptr_array_set_size(result->measurements, 0);
    g_clear_pointer(&result->dispatches, g_ptr_array_unref);
    g_clear_pointer(&result->profile, g_free);
    result->start_up = NO_NUMBER;
}

static bool read_outputs(Step *step, const Run *run, Outcome *outcome, bool *lacks_outputs,
                         GError **error)
{
    if (!play_sends_outputs(run))
        return true;
    if (outcome->files->len)
        report_take_saved(outcome->report, outcome->files->pdata[0]);
    g_autoptr(GPtrArray) outputs = report_outputs(outcome->report);
    *lacks_outputs = !outputs;
    return !outputs || (outputs_take_declarations(run->call, outputs, error) &&
                        check_outputs(step, run, outputs, outcome->result, error));
}

static void describe(const Run *run, Outcome *outcome)
{
    Result *result = outcome->result;
    outcome_take_report(outcome);
    result_set_text(&result->runtime, RUNTIME_PLAYER);
    result_set_text(&result->reported_model, NULL);
    result_set_text(&result->reported_variant, NULL);
    result_set_text(&result->only_dispatch, run->options.only_dispatch);
    if (run_processor_word(run))
        result->processor_word = (int64_t)run_processor_word(run); /* even if no report came */
    if (run->machine->may_have_accelerator && !run->play->packed.has_accelerator)
        result->accelerator = STATED_NO;
}

bool played_read(Step *step, const Run *run, Outcome *outcome, bool *lacks_outputs, GError **error)
{
    const Report *report = outcome->report;
    Result *result = outcome->result;
    if (run->play->is_own_pass) {
        result->fault = report_fault(report);
        report_describe_own_pass(report, result);
        return true;
    }
    describe(run, outcome);
    if (run->options.locates && report_has_begun(report))
        locate(step, run, outcome);
    if (!report_has_ended(report) || result->fault) {
        *lacks_outputs = true;
        return true;
    }
    if (run->play->excerpt)
        check_excerpt(run, report, result);
    return read_outputs(step, run, outcome, lacks_outputs, error);
}

const char *played_advice(Plan *plan, const Run *run, const Result *result)
{
    if (result->located)
        return plan_string(plan, "\n%s", result->located);
    if (!run || !play_is_whole_run(run) || run->play->excerpt)
        return "";
    if (result->fault && !run->reference && call_has_made_up_inputs(run->call))
        return "\nthe inputs were made up, and may be the cause; give real ones with --input";
    bool is_hardware = !run->machine->emulator && streq(run->needs.arch, "riscv64");
    if (is_hardware && result->check.difference)
        return "\n--locate finds the first dispatch that goes wrong";
    if (is_hardware && result->verdict == VERDICT_TIMEOUT && !result->fault)
        return "\nwith --locate, the player names each dispatch before it begins";
    return "";
}
