#include "recipes/run/output/outcome.h"

#include "core/base/text.h"

#include <signal.h>

#define SIGNAL_STATUS 128

Outcome *outcome_new(void)
{
    Outcome *outcome = g_new0(Outcome, 1);
    outcome->result = result_new();
    outcome->outputs = g_ptr_array_new_with_free_func(text_free);
    outcome->files = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    outcome->report = report_new();
    return outcome;
}

void outcome_free(Outcome *outcome)
{
    result_free(outcome->result);
    g_ptr_array_unref(outcome->outputs);
    g_ptr_array_unref(outcome->files);
    player_report_free(outcome->report);
    g_free(outcome->complaint);
    g_free(outcome->refusal);
    g_free(outcome);
}

GPtrArray *outcomes_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)outcome_free);
}

void outcome_take_printed(Outcome *outcome, const GString *printed)
{
    g_auto(GStrv) lines = g_strsplit(printed->str, "\n", -1);
    FOR_EACH_WORD (line, lines)
        report_take_line(outcome->report, line);
}

void outcome_take_report(Outcome *outcome)
{
    Result *result = outcome->result;
    if (!report_has_begun(outcome->report))
        return;
    report_describe(outcome->report, result);
    bool is_whole = report_has_ended(outcome->report) && !result->fault;
    if (result->verdict == VERDICT_PASSED && !is_whole)
        result->verdict = result->fault ? VERDICT_FAILED : VERDICT_UNKNOWN;
}

void outcome_note_peak_memory(Outcome *outcome, int64_t bytes)
{
    if (bytes > 0)
        outcome->result->peak_memory = MAX(outcome->result->peak_memory, bytes);
}

int shell_signal_of(int status)
{
    int signal = status - SIGNAL_STATUS;
    return signal > 0 && signal < SIGRTMIN ? signal : 0;
}

/* A bare-metal program's exit code is no shell's. */
int outcome_signal(const Outcome *outcome)
{
    const Result *result = outcome->result;
    if (result->exit != NO_NUMBER)
        return shell_signal_of((int)result->exit);
    return result->guest_reported == STATED_YES ? shell_signal_of((int)result->exit_code) : 0;
}

bool outcome_has_crashed(const Outcome *outcome)
{
    int signal = outcome_signal(outcome);
    return signal == SIGSEGV || signal == SIGABRT || signal == SIGBUS || signal == SIGFPE ||
           signal == SIGTRAP;
}

void outcome_explain_illegal_instruction(Outcome *outcome, bool is_program)
{
    if (outcome_signal(outcome) != SIGILL)
        return;
    const char *way_out = is_program ? "build it with another -march or -mcpu"
                                     : "choose another --hw, or correct the target's "
                                       "--iree-llvmcpu-target-cpu and "
                                       "--iree-llvmcpu-target-cpu-features";
    g_autofree char *complaint = outcome->complaint;
    outcome->complaint =
        g_strdup_printf("%s\nthe %s was probably built for features that this CPU lacks; %s",
                        complaint, is_program ? "program" : "module", way_out);
}

bool outcome_is_accepted(const Outcome *outcome, const char *accepted_codes)
{
    const Result *result = outcome->result;
    bool has_timings = result->measurements->len || array_item(result->dispatches, 0);
    bool failed_by_exit =
        result->verdict == VERDICT_FAILED && result->exit_code > 0 && !result->assertion;
    if (!accepted_codes || !has_timings || !failed_by_exit)
        return false;
    g_autofree char *code = g_strdup_printf("%" G_GINT64_FORMAT, result->exit_code);
    g_auto(GStrv) codes = g_strsplit(accepted_codes, ",", -1);
    return g_strv_contains((Words)codes, code);
}
