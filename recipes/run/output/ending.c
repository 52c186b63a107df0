#include "recipes/run/output/ending.h"

#include "core/base/text.h"

#define FAILED "*** FAILED ***"
#define PASSED "*** PASSED ***"
#define TEST_DRIVER "TestDriver.v"

static int64_t number_after(const char *line, const char *words)
{
    const char *at = strstr(line, words);
    return at ? g_ascii_strtoll(at + strlen(words), NULL, 10) : 0;
}

static bool has_any(const char *line, Words marks)
{
    FOR_EACH_WORD (mark, marks)
        if (strstr(line, mark))
            return true;
    return false;
}

static Said kind_of_failure(const char *text)
{
    if (has_any(text, WORDS("timed out", "(timeout)")))
        return SAID_TIMEOUT;
    return number_after(text, " after ") ? SAID_FAILED_AT_END : SAID_FAILED;
}

/* The marks are VCS's, Verilator's and FireSim's. Most may follow what a program printed without a
 * newline; those that a program might print itself count only at the start. */
static Said kind_of_line(const char *line)
{
    if (strstr(line, "Assertion failed") || g_str_has_prefix(line, "at cycle: "))
        return SAID_ASSERTION;
    if (has_any(line, WORDS("Fatal: \"", "Error: \"", "Error-[", "%Fatal", "%Error")) ||
        g_str_has_prefix(line, "Fatal:"))
        return SAID_ERROR;
    if (has_any(line, WORDS("$finish called from file", "Verilog $finish")))
        return strstr(line, TEST_DRIVER) ? SAID_FINISHED : SAID_STOPPED;
    return strstr(line, "$stop at time") ? SAID_STOPPED : SAID_NOTHING;
}

/* Chipyard reports a program's exit code by an assertion, which is no fault of the hardware. */
void ending_read_line(Ending *ending, const char *line)
{
    const char *failed = strstr(line, FAILED);
    const char *passed = strstr(line, PASSED);
    Said said;
    if (failed) {
        line = failed;
        said = kind_of_failure(line);
        if (number_after(line, " = "))
            ending->exit_code = number_after(line, " = ");
    } else if (passed) {
        line = passed;
        said = number_after(line, " after ") ? SAID_PASSED : SAID_NOTHING;
    } else {
        said = kind_of_line(line);
    }
    if ((failed || passed) && number_after(line, " after ") > 0)
        ending->cycles = number_after(line, " after ");
    if (said > ending->said) {
        ending->said = said;
        g_strlcpy(ending->line, line, sizeof ending->line);
    }
}

Verdict ending_verdict(const Ending *ending)
{
    if (ending->said == SAID_TIMEOUT)
        return VERDICT_TIMEOUT;
    if (ending->status == STATUS_KILLED && ending->said < SAID_FAILED_AT_END)
        return VERDICT_KILLED;
    if (ending->status || ending->said > SAID_PASSED)
        return VERDICT_FAILED;
    return ending->said == SAID_NOTHING ? VERDICT_UNKNOWN : VERDICT_PASSED;
}

void ending_describe(const Ending *ending, bool is_last, Result *result)
{
    g_autofree char *line = text_one_line(ending->line, sizeof ending->line);
    Verdict verdict = ending_verdict(ending);
    bool passed = verdict == VERDICT_PASSED;
    if (ending->said > SAID_PASSED || (passed && ending->said == SAID_PASSED))
        result_set_text(&result->raw_verdict, line);
    if (is_last && ending->said == SAID_ASSERTION)
        result_set_text(&result->assertion, line);
    if (ending->cycles)
        result->target_cycles = ending->cycles;

    if (result->guest_reported == STATED_YES) {
        if (is_last && result->verdict == VERDICT_PASSED)
            result->verdict = verdict;
        return;
    }
    bool only_began = result->guest_reported == STATED_NO;
    result->verdict = only_began && passed ? VERDICT_UNKNOWN : verdict;
    if (passed || ending->exit_code)
        result->exit_code = ending->exit_code;
}
