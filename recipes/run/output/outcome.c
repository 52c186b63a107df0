#include "recipes/run/output/outcome.h"

#include "core/base/text.h"

Outcome *outcome_new(void)
{
    Outcome *outcome = g_new0(Outcome, 1);
    outcome->result = result_new();
    outcome->outputs = g_ptr_array_new_with_free_func(text_free);
    outcome->files = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    return outcome;
}

void outcome_free(Outcome *outcome)
{
    result_free(outcome->result);
    g_ptr_array_unref(outcome->outputs);
    g_ptr_array_unref(outcome->files);
    g_free(outcome->complaint);
    g_free(outcome->refusal);
    g_free(outcome);
}

GPtrArray *outcomes_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)outcome_free);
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
