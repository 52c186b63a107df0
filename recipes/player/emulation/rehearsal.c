#include "recipes/player/emulation/rehearsal.h"

static bool take_line(Step *step, const char *line)
{
    return report_take_line(step->data, line);
}

/* The message of a timeout quotes the stage. */
static void name_last_activity(Step *step, const Report *report)
{
    g_autofree char *fault = report_fault(report);
    if (fault)
        step_set_stage(step, plan_string(step->plan, "rehearse; in the emulator, %s", fault));
}

static bool emulate(Step *step, const Rehearsal *rehearsal, uint64_t memory, Report *report,
                    GError **error)
{
    g_autoptr(List) argv = emulator_command(rehearsal->emulator, rehearsal->path, memory);
    Spawn spawn = {
        .argv = list_words(argv),
        .silent = true,
        .trim_lines = true,
        .take_line = take_line,
        .timeout_s = rehearsal->limit_s,
    };
    Step listening = *step;
    listening.data = report;
    g_autoptr(GError) cause = NULL;
    if (step_spawn(&listening, &spawn, &cause))
        return true;
    bool is_over_limit = g_error_matches(cause, FAILURE, ETIMEDOUT);
    if (step_check_stop(NULL) && (is_over_limit || report_has_begun(report)))
        return true;
    name_last_activity(step, report);
    return fail_with(error, &cause);
}

Report *rehearse(Step *step, const Rehearsal *rehearsal, const Schedule *schedule, GError **error)
{
    if (!emulator_prepare(step, rehearsal->emulator, error))
        return NULL;
    Packing packing = {
        .samples = 1,
        .profiles = rehearsal->profiles,
        .processor_word = rehearsal->processor_word,
        .machine = rehearsal->emulator->name,
    };
    emulator_fit_packing(rehearsal->emulator, &packing);
    Packed packed;
    g_autoptr(Report) report = report_new();
    bool has_run = directory_make_parent(rehearsal->path, error) &&
                   pack_write(schedule, &packing, rehearsal->path, &packed, error) &&
                   emulate(step, rehearsal, packed.memory_spanned, report, error);
    unlink(rehearsal->path);
    return has_run ? g_steal_pointer(&report) : NULL;
}
