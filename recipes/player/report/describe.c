/* What a report means: its result, and its fault in words. */
#include "recipes/player/report/contents.h"

static bool is_riscv(const Report *report)
{
    return report->uses != NO_NUMBER;
}

char *report_fault(const Report *report)
{
    const Event *event = report->event;
    if (!event)
        return g_strdup(report->damage);
    GString *text = g_string_new(NULL);
    event_append_fault(text, event, is_riscv(report));
    return g_string_free(text, FALSE);
}

char *report_busy(const Report *report)
{
    const Event *event = report->event;
    return event && !event_ends_run(event) ? g_strdup(event->name) : NULL;
}

static bool is_sound(const Report *report)
{
    return report->has_ended && !report->damage;
}

/* NULL if the report has measured nothing. */
static const char *measured_unit(const Report *report)
{
    if (!is_sound(report) || streq(report->unit, COUNTS_NOTHING))
        return NULL;
    if (streq(report->unit, COUNTS_TICKS))
        return report->sum.nanoseconds ? UNIT_NS : NULL;
    return report->sum.count ? report->unit : NULL;
}

/* A count of the counter's, in the measured unit. NAN if ticks stood still. */
static double scaled(const Report *report, uint64_t count)
{
    if (!streq(report->unit, COUNTS_TICKS))
        return (double)count;
    if (!report->sum.count)
        return NAN;
    return (double)count * (double)report->sum.nanoseconds / (double)report->sum.count;
}

static double cost_of_a_call(const Report *report, const Sample *sample)
{
    uint64_t cost = streq(report->unit, COUNTS_TICKS) ? sample->nanoseconds : sample->count;
    return (double)cost / (double)sample->calls;
}

static Measurement *measure_call(const Report *report)
{
    const char *name = report->function ? report->function : "call";
    Measurement *measurement =
        measurement_new(name, measured_unit(report), cost_of_a_call(report, &report->sum));
    for (guint i = 0; i < report->samples->len; i++) {
        double cost = cost_of_a_call(report, &g_array_index(report->samples, Sample, i));
        g_array_append_val(measurement->samples, cost);
    }
    return measurement;
}

static YesOrNo has_flag(const Report *report, uint64_t flags, uint64_t flag)
{
    if (!is_riscv(report))
        return UNSTATED;
    return flags & flag ? STATED_YES : STATED_NO;
}

static Measurement *measure_step(const Report *report, const ProfileStep *step)
{
    double total = scaled(report, step->spent) / (double)report->sum.calls;
    Measurement *measurement =
        measurement_new(step->name, measured_unit(report), total / (double)step->calls);
    measurement->total = total;
    measurement->calls = (int64_t)step->calls;
    measurement->file = g_strdup(step->file);
    measurement->line = step->line ? (int64_t)step->line : NO_NUMBER;
    measurement->vector = has_flag(report, step->flags, USES_VECTORS);
    measurement->accelerator = has_flag(report, step->flags, USES_ACCELERATOR);
    return measurement;
}

static void describe_profile(const Report *report, const char *how, Result *result)
{
    if (!measured_unit(report) || !report->sum.count || !report->steps->len)
        return;
    g_clear_pointer(&result->dispatches, g_ptr_array_unref);
    result->dispatches = measurements_new();
    FOR_EACH (const ProfileStep, step, report->steps)
        if (step->calls && !(step->flags & IN_START_UP))
            g_ptr_array_add(result->dispatches, measure_step(report, step));
    measurements_sort_hottest_first(result->dispatches);
    result_set_text(&result->profile, how);
}

/* An excerpt's own count includes the hashing of its outputs. */
static void count_only_dispatches(Measurement *call, const Measurements *dispatches)
{
    call->mean = 0;
    FOR_EACH (const Measurement, dispatch, dispatches)
        call->mean += dispatch->total;
    g_array_set_size(call->samples, 0);
    g_array_append_val(call->samples, call->mean);
}

static void describe_measurements(const Report *report, Result *result)
{
    if (!measured_unit(report))
        return;
    Measurement *call = measure_call(report);
    g_ptr_array_add(result->measurements, call);
    describe_profile(report, PROFILE_IN_CALL, result);
    if (report->only_dispatch)
        count_only_dispatches(call, result->dispatches);
    if (report->start_up == NO_NUMBER)
        return;
    double start_up = round(scaled(report, (uint64_t)report->start_up));
    if (start_up < (double)INT64_MAX)
        result->start_up = (int64_t)start_up;
}

static void set_name(char **field, const char *name)
{
    if (name && *name)
        result_set_text(field, name);
}

static void describe_what_was_packed(const Report *report, Result *result)
{
    set_name(&result->reported_model, report->model);
    set_name(&result->reported_variant, report->variant);
    set_name(&result->only_dispatch, report->only_dispatch);
    set_name(&result->workaround, report->workaround);
    result->memory = report->memory;
    result->processor_word = report->processor_word;
    result->vector = has_flag(report, (uint64_t)report->uses, USES_VECTORS);
    if (has_flag(report, (uint64_t)report->uses, USES_ACCELERATOR) == STATED_YES)
        result->accelerator = STATED_YES;
    if (report->unit && !report->damage) { /* so all shapes have come */
        g_clear_pointer(&result->shapes, g_ptr_array_unref);
        result->shapes = list_of(list_words(report->shapes));
    }
}

void report_describe(const Report *report, Result *result)
{
    if (!report->has_begun)
        return;
    result_set_text(&result->runtime, RUNTIME_PLAYER);
    describe_what_was_packed(report, result);
    describe_measurements(report, result);
    g_free(result->fault);
    result->fault = report_fault(report);
    if (report->event && report->event->name) {
        result_set_text(&result->last_dispatch, report->event->name);
        result->last_dispatch_returned = STATED_NO;
    }
}

void report_describe_own_pass(const Report *report, Result *result)
{
    describe_profile(report, PROFILE_OWN_PASS, result);
    if (is_sound(report))
        result->memory = report->memory;
}

uint64_t report_start_up(const Report *report)
{
    return report->start_up == NO_NUMBER ? 0 : (uint64_t)report->start_up;
}

uint64_t report_longest_task(const Report *report)
{
    if (!is_sound(report))
        return 0;
    uint64_t longest = 0;
    FOR_EACH (const ProfileStep, step, report->steps)
        if (!(step->flags & IN_START_UP))
            longest = MAX(longest, step->spent / report->sum.calls);
    return longest;
}
