#include "recipes/run/judge.h"

#include "recipes/results/profile.h"
#include "recipes/run/call.h"
#include "recipes/run/check.h"
#include "recipes/run/module.h"
#include "recipes/run/play.h"
#include "recipes/run/played.h"
#include "recipes/run/publish.h"
#include "recipes/run/runtime.h"
#include "targets/iree/compatibility.h"

#define HOTTEST_SHOWN 10

/* One Outcome while it is judged. */
typedef struct {
    Step *step;
    const Batch *batch;
    const Run *run; /* NULL for a program of a workload that was staged before */
    Outcome *outcome;
    Result *result;
    bool sets_status;   /* of the job, which tells of the first run that fails */
    bool lacks_outputs; /* of a captured command */
} Judging;

/* 0 if it has none. */
static int exit_status(const Result *result)
{
    if (result->exit != NO_NUMBER)
        return (int)result->exit;
    return result->exit_code == NO_NUMBER ? 0 : (int)result->exit_code;
}

static bool read_output(Judging *judging, const Command *command, const GString *output,
                        GError **error)
{
    if (command->purpose == PURPOSE_PLAY) {
        outcome_take_printed(judging->outcome, output);
        return true;
    }
    if (command->purpose != PURPOSE_OUTPUTS)
        return module_read_timing(command, output->str, judging->result, error);
    GPtrArray *files = judging->outcome->files;
    judging->lacks_outputs = files->len < g_strv_length((GStrv)command->written);
    bool is_read = judging->lacks_outputs ||
                   check_output_files(judging->step, judging->run, files, judging->result, error);
    g_ptr_array_set_size(files, 0);
    return is_read;
}

static void report_check(const Judging *judging)
{
    result_fill_text(&judging->result->unchecked, judging->run->unchecked);
    const char *summary = check_summary(judging->step->plan, judging->run, judging->result);
    if (!summary)
        return;
    if (judging->batch->runs->len > 1)
        step_log(judging->step, "check of %s: %s", judging->run->path, summary);
    else
        step_log(judging->step, "check: %s", summary);
    if (judging->sets_status)
        step_fact(judging->step, "check", summary);
}

static bool read_outputs(Judging *judging, GError **error)
{
    guint next = 0;
    FOR_EACH (const Command, command, judging->run->commands) {
        if (!command->is_captured)
            continue;
        const GString *output = array_item(judging->outcome->outputs, next);
        if (!output) {
            judging->lacks_outputs = true;
            return true;
        }
        if (!read_output(judging, command, output, error))
            return false;
        next++;
    }
    if (judging->run->options.times_dispatches && !judging->run->play)
        module_note_unmeasured(judging->step, judging->run, judging->result);
    return true;
}

static bool read_outcome(Judging *judging, GError **error)
{
    const Run *run = judging->run;
    if (!run || run->is_program) {
        outcome_take_report(judging->outcome); /* a program may be a packed model */
        return true;
    }
    if (!play_is_whole_run(run))
        result_set_text(&judging->result->runtime, RUNTIME_IREE);
    if (!read_outputs(judging, error))
        return false;
    return !run->play ||
           played_read(judging->step, run, judging->outcome, &judging->lacks_outputs, error);
}

/* Fails for a mistake in the command or the set-up, or for a crash on inputs that were made up.
 * Those say nothing about the model. */
static bool check_no_mistake(const Judging *judging, GError **error)
{
    const Run *run = judging->run;
    const char *complaint = judging->outcome->complaint;
    if (!run || run->is_program || judging->result->verdict == VERDICT_PASSED ||
        judging->result->fault)
        return true;
    const char *said = complaint ? complaint : judging->outcome->refusal;
    if (said && versions_advice(said))
        return fail(error, ENOEXEC, "%s%s", said, runtime_advice(said, 0));
    const char *refusal = said ? strstr(said, IREE_REFUSED) : NULL;
    if (!said)
        said = plan_string(judging->step->plan, "%s crashed on %s", run->model, run->machine->name);
    if (refusal && *run->options.inputs && !strstr(said, "; loading "))
        return fail(error, EINVAL, "an --input does not fit the function: %s",
                    refusal + strlen(IREE_REFUSED));
    const char *advice = call_advice(run, said, outcome_has_crashed(judging->outcome));
    if (*advice && !judging->result->measurements->len)
        return fail(error, EINVAL, "%s%s", said, advice);
    int status = exit_status(judging->result);
    if (status != STATUS_CANNOT_RUN && status != STATUS_NOT_FOUND)
        return true;
    if (!complaint)
        complaint = plan_string(judging->step->plan, "IREE's tool exited with status %d on %s",
                                status, run->machine->name);
    return fail_status(error, 1, "%s%s", complaint, runtime_advice(complaint, status));
}

/* An emulator's timings would pass for hardware's. Its count of instructions is true. */
static void drop_timings(Result *result)
{
    const Measurement *first = array_item(result->measurements, 0);
    if (first && streq(first->unit, UNIT_INSTRUCTIONS))
        return;
    g_ptr_array_set_size(result->measurements, 0);
    g_clear_pointer(&result->dispatches, g_ptr_array_unref);
    g_clear_pointer(&result->reported, json_decref);
}

static const char *verdict_in_words(Plan *plan, const Result *result)
{
    const char *verdict = verdict_names[result->verdict];
    if (result->check.difference && !exit_status(result))
        return plan_string(plan, "%s: the outputs are wrong", verdict);
    bool status_decided = result->verdict == VERDICT_PASSED || exit_status(result);
    if (result->guest_reported == STATED_YES && status_decided)
        return plan_string(plan, "%s: the program exited with status %d", verdict,
                           exit_status(result));
    if (result->raw_verdict)
        return plan_string(plan, "%s: %s", verdict, result->raw_verdict);
    return verdict;
}

const char *judge_last_activity(Plan *plan, const Outcome *outcome)
{
    const Result *result = outcome->result;
    g_autofree char *fault = report_fault(outcome->report);
    if (fault)
        return plan_string(plan, "; %s", fault);
    if (!result->last_dispatch)
        return "";
    return plan_string(plan, "; the last dispatch entered was %s", result->last_dispatch);
}

static const char *advice_on_console(const Judging *judging)
{
    Plan *plan = judging->step->plan;
    const Result *result = judging->result;
    const char *code = plan_string(plan, "%d", exit_status(result));
    if (outcome_is_accepted(judging->outcome, code))
        return plan_string(plan,
                           "; its timings are in the result, and `merlinfs backend config %s "
                           "accept_exit=%s` makes such a job done",
                           judging->batch->backend->name, code);
    if (result->verdict == VERDICT_UNKNOWN)
        return "; the log ends before the program reported its status";
    if (result->verdict == VERDICT_FAILED && !exit_status(result) && !result->raw_verdict)
        return "; the simulator died, and the log has its last words";
    return "";
}

static bool fail_as_machine_says(const Judging *judging, GError **error)
{
    Plan *plan = judging->step->plan;
    const Result *result = judging->result;
    const char *complaint = judging->outcome->complaint;
    bool passes_status = judging->run && judging->run->passes_status;
    int status = result->verdict == VERDICT_TIMEOUT ? EXIT_TIMED_OUT : 1;
    if (result->fault)
        return fail_status(error, status, "%s on %s: %s%s",
                           judging->run ? judging->run->model : "the workload",
                           judging->batch->machine->name, result->fault,
                           played_advice(plan, judging->run, result));
    if (complaint)
        return fail_status(error, passes_status ? exit_status(result) : 1, "%s%s", complaint,
                           runtime_advice(complaint, 0));
    const char *subject = judging->run ? plan_string(plan, " on %s", judging->run->model) : "";
    const char *where =
        result->measurements->len ? "" : judge_last_activity(plan, judging->outcome);
    return fail_status(error, status, "the verdict%s is %s%s%s%s", subject,
                       verdict_in_words(plan, result), advice_on_console(judging), where,
                       played_advice(plan, judging->run, result));
}

/* Sets the final verdict, and fails unless the job may be done with it. */
static bool decide(Judging *judging, GError **error)
{
    Result *result = judging->result;
    const char *accepted_codes = json_get_text(judging->batch->backend->config, "accept_exit");
    bool is_accepted = outcome_is_accepted(judging->outcome, accepted_codes);
    if (result->verdict != VERDICT_PASSED && !is_accepted)
        return fail_as_machine_says(judging, error);
    if (result->check.difference) {
        result->verdict = VERDICT_FAILED;
        Plan *plan = judging->step->plan;
        return fail(error, EIO, "the check failed: %s%s%s",
                    check_summary(plan, judging->run, result),
                    check_advice(plan, judging->run, &result->check),
                    played_advice(plan, judging->run, result));
    }
    if (judging->run && judging->run->reference && result->check.was_made && result->unchecked &&
        call_has_made_up_inputs(judging->run->call)) {
        result->verdict = VERDICT_UNKNOWN;
        return fail(error, EIO, "the check is no pass: %s", result->unchecked);
    }
    if (judging->lacks_outputs) {
        if (!is_accepted)
            result->verdict = VERDICT_UNKNOWN;
        return fail(error, EIO,
                    "the outputs of %s did not arrive whole from %s; the log shows what came",
                    judging->run->model, judging->batch->machine->name);
    }
    result->accepted = is_accepted;
    if (judging->run && judging->run->benchmark && !result->measurements->len && !is_accepted)
        return fail(error, EIO, "%s ended well, but printed no timings", judging->run->model);
    return true;
}

static void log_findings(const Judging *judging, Result *result)
{
    Step *step = judging->step;
    if (result->workaround)
        step_log(step, "# workaround: %s", result->workaround);
    if (result->accelerator == STATED_NO)
        step_log(step, "# the model's code has no accelerator instruction");
    if (result->fault && judging->sets_status)
        step_fact(step, "fault", result->fault);
    if (!array_item(result->dispatches, 0))
        return;
    measurements_sort_hottest_first(result->dispatches);
    g_autoptr(GString) table = g_string_new(NULL);
    profile_append(table, result, HOTTEST_SHOWN);
    step_log_text(step, table->str, table->len, NULL);
}

static bool publish(const Judging *judging, GError **error)
{
    Result *result = judging->result;
    const Machine *machine = judging->batch->machine;
    result_set_text(&result->time, NULL); /* a console's is that of the boot */
    hardware_copy(&result->hardware, machine->hardware);
    result->load = machine->load;
    log_findings(judging, result);
    if (!judging->run)
        return workload_publish(judging->step, judging->batch->backend, result, error);
    result->traced = judging->run->options.is_traced;
    run_add_settings(judging->step->plan->ws, judging->run, result);
    return run_publish(judging->step, judging->run, result, error);
}

/* What the status says of an earlier run of the batch must not pass for this one's. */
static void clear_status(const Judging *judging)
{
    FOR_EACH_WORD (key, WORDS("check", "verdict"))
        if (record_fact(&judging->step->plan->job->record, key))
            step_fact(judging->step, key, NULL);
}

/* `*first_failure` gets the reason why the job is to fail, unless it has one. */
static bool judge_outcome(Judging *judging, GError **first_failure, GError **error)
{
    GError **failure = *first_failure ? NULL : first_failure;
    const Machine *machine = judging->batch->machine;
    if (judging->sets_status && judging->batch->judged > 1)
        clear_status(judging);
    if (!read_outcome(judging, failure) || !check_no_mistake(judging, failure))
        return true;
    if (judging->run)
        report_check(judging);
    if (!(machine->can & CAN_TIME))
        drop_timings(judging->result);
    decide(judging, failure);
    if (judging->sets_status && (machine->can & HAS_CONSOLE))
        step_fact(judging->step, "verdict", verdict_in_words(judging->step->plan, judging->result));
    return publish(judging, error);
}

bool judge_batch(Step *step, Batch *batch, GError **error)
{
    g_autoptr(GError) first_failure = NULL;
    while (batch->judged < batch->outcomes->len) {
        Outcome *outcome = batch->outcomes->pdata[batch->judged];
        Judging judging = {
            .step = step,
            .batch = batch,
            .run = array_item(batch->runs, batch->judged),
            .outcome = outcome,
            .result = outcome->result,
            .sets_status = !first_failure,
        };
        batch->judged++;
        if (!judge_outcome(&judging, &first_failure, error))
            return false;
    }
    if (first_failure)
        return fail_with(error, &first_failure);
    const Run *missed = array_item(batch->runs, batch->judged);
    return !missed || fail(error, EIO, "the simulation ended before it came to %s", missed->model);
}
