#include "recipes/run/console.h"

#include "recipes/run/judge.h"

#include <signal.h>

/* A console gives only an exit status. The run is NULL in a workload that was staged before. */
static void explain_illegal_instruction(const Batch *batch, const Run *run, Outcome *outcome)
{
    if (outcome_signal(outcome) != SIGILL)
        return;
    const char *reported = outcome->result->reported_model;
    const char *staged = reported ? reported : "the workload";
    outcome->complaint =
        g_strdup_printf("%s was ended by signal %d (%s) on %s", run ? run->model : staged, SIGILL,
                        g_strsignal(SIGILL), batch->machine->name);
    outcome_explain_illegal_instruction(outcome, run && run->is_program);
}

void console_show_progress(Step *step, const Uartlog *log)
{
    g_autofree char *busy = report_busy(uartlog_report(log));
    if (busy)
        step_progress(step, "%s", busy);
}

bool console_take_line(Step *step, Uartlog *log, const char *line)
{
    uartlog_feed(log, line, strlen(line));
    uartlog_feed(log, "\n", 1);
    if (!g_str_has_prefix(line, PLAYER_MARK))
        return false;
    console_show_progress(step, log);
    return true;
}

void console_report(Batch *batch, Uartlog *log)
{
    g_ptr_array_extend_and_steal(batch->outcomes, uartlog_finish(log));
    FOR_EACH (Outcome, outcome, batch->outcomes)
        explain_illegal_instruction(batch, array_item(batch->runs, outcome_index), outcome);
    if (!batch->outcomes->len)
        g_ptr_array_add(batch->outcomes, outcome_new());
}

void console_report_stopped(Step *step, Batch *batch, Uartlog *log, bool timed_out)
{
    Plan *plan = step->plan;
    console_report(batch, log);
    guint last = batch->outcomes->len - 1;
    const Outcome *outcome = batch->outcomes->pdata[last];
    Result *result = outcome->result;
    if (result->verdict == VERDICT_UNKNOWN || result->verdict == VERDICT_KILLED)
        result->verdict = timed_out ? VERDICT_TIMEOUT : VERDICT_KILLED;
    if (result->last_dispatch)
        step_fact(step, "last_dispatch", result->last_dispatch);
    if (!timed_out)
        return;
    const Run *run = batch->runs->len > 1 ? array_item(batch->runs, last) : NULL;
    const char *which = run ? plan_string(plan, " %s", run->model) : "";
    step_set_stage(step,
                   plan_string(plan, "simulate%s%s", which, judge_last_activity(plan, outcome)));
}
