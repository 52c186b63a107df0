/* Takes the lines in. Only data have a hash, so any other line that is malformed, repeated or out
 * of order spoils the report's numbers: what it should have said is not known. */
#include "core/base/text.h"
#include "recipes/player/program/image.h"
#include "recipes/player/report/contents.h"
#include "targets/tensor/files.h"

#define MOST_ENTRIES 100000 /* of each list */
#define LONGEST_LINE (4 * LONGEST_REPORT_LINE)
#define LONGEST_QUOTE 60

static void step_free(void *item)
{
    ProfileStep *step = item;
    g_free(step->name);
    g_free(step->file);
    g_free(step);
}

static void start(Report *report)
{
    *report = (Report){
        .shapes = list_new(),
        .memory = NO_NUMBER,
        .processor_word = NO_NUMBER,
        .uses = NO_NUMBER,
        .outputs = g_array_new(FALSE, FALSE, sizeof(TensorType)),
        .steps = g_ptr_array_new_with_free_func(step_free),
        .start_up = NO_NUMBER,
        .samples = g_array_new(FALSE, FALSE, sizeof(Sample)),
        .received = received_new(),
    };
}

static void clear(Report *report)
{
    g_free(report->damage);
    g_free(report->model);
    g_free(report->variant);
    g_free(report->function);
    g_free(report->only_dispatch);
    g_free(report->workaround);
    g_ptr_array_unref(report->shapes);
    g_array_unref(report->outputs);
    g_ptr_array_unref(report->steps);
    g_array_unref(report->samples);
    received_free(report->received);
    g_clear_pointer(&report->event, event_free);
}

Report *report_new(void)
{
    Report *report = g_new(Report, 1);
    start(report);
    return report;
}

void player_report_free(Report *report)
{
    clear(report);
    g_free(report);
}

static bool take_text_once(char **field, Fields *fields)
{
    if (*field)
        return false;
    *field = fields_remain(fields) ? fields_rest(fields) : g_strdup("");
    return fields_were_whole(fields);
}

static bool take_count_once(int64_t *field, Fields *fields)
{
    int64_t count = fields_count(fields);
    if (*field != NO_NUMBER || !fields_were_whole(fields))
        return false;
    *field = count;
    return true;
}

static bool take_model(Report *report, Fields *fields)
{
    return take_text_once(&report->model, fields);
}

static bool take_variant(Report *report, Fields *fields)
{
    return take_text_once(&report->variant, fields);
}

static bool take_function(Report *report, Fields *fields)
{
    return take_text_once(&report->function, fields);
}

static bool take_only(Report *report, Fields *fields)
{
    return take_text_once(&report->only_dispatch, fields);
}

static bool take_workaround(Report *report, Fields *fields)
{
    return take_text_once(&report->workaround, fields);
}

static bool take_memory(Report *report, Fields *fields)
{
    return take_count_once(&report->memory, fields);
}

static bool take_processor(Report *report, Fields *fields)
{
    return take_count_once(&report->processor_word, fields);
}

static bool take_uses(Report *report, Fields *fields)
{
    return take_count_once(&report->uses, fields);
}

static bool take_started(Report *report, Fields *fields)
{
    return take_count_once(&report->start_up, fields);
}

static bool read_type(Fields *fields, TensorType *type)
{
    g_autofree char *text = fields_word(fields);
    return fields_were_whole(fields) && tensor_type_from_text(text, type) &&
           tensor_type_count(type) >= 0;
}

static bool take_shape(Report *report, Fields *fields)
{
    TensorType type;
    if (!read_type(fields, &type) || report->shapes->len == MOST_ENTRIES)
        return false;
    g_ptr_array_add(report->shapes, tensor_type_text(&type));
    return true;
}

static bool take_output(Report *report, Fields *fields)
{
    uint32_t number = fields_small_number(fields);
    TensorType type;
    if (!read_type(fields, &type) || number != report->outputs->len || number == MOST_ENTRIES)
        return false;
    g_array_append_val(report->outputs, type);
    return true;
}

static bool take_step(Report *report, Fields *fields)
{
    uint32_t number = fields_small_number(fields);
    if (number != report->steps->len || number == MOST_ENTRIES)
        return false;
    ProfileStep *step = g_new0(ProfileStep, 1);
    g_ptr_array_add(report->steps, step);
    step->calls = fields_small_number(fields);
    step->flags = fields_small_number(fields);
    step->line = fields_small_number(fields);
    step->file = fields_word(fields);
    step->name = fields_rest(fields);
    if (streq(step->file, "-"))
        g_clear_pointer(&step->file, g_free);
    return fields_were_whole(fields);
}

static bool take_unit(Report *report, Fields *fields)
{
    static const char *const units[] = {UNIT_INSTRUCTIONS, UNIT_CYCLES, COUNTS_TICKS,
                                        COUNTS_NOTHING, NULL};
    g_autofree char *word = fields_word(fields);
    if (report->unit || !fields_were_whole(fields))
        return false;
    FOR_EACH_WORD (unit, units)
        if (streq(unit, word))
            report->unit = unit;
    return report->unit != NULL;
}

static bool take_sample(Report *report, Fields *fields)
{
    Sample sample;
    sample.calls = fields_number(fields);
    sample.count = fields_number(fields);
    sample.nanoseconds = fields_number(fields);
    if (!fields_were_whole(fields) || !sample.calls || report->samples->len == MOST_ENTRIES)
        return false;
    g_array_append_val(report->samples, sample);
    Sample *sum = &report->sum;
    return g_uint64_checked_add(&sum->calls, sum->calls, sample.calls) &&
           g_uint64_checked_add(&sum->count, sum->count, sample.count) &&
           g_uint64_checked_add(&sum->nanoseconds, sum->nanoseconds, sample.nanoseconds);
}

static bool take_spent(Report *report, Fields *fields)
{
    uint32_t number = fields_small_number(fields);
    ProfileStep *step = array_item(report->steps, number);
    if (!step || number != report->spent_lines)
        return false;
    step->spent = (uint64_t)fields_count(fields);
    report->spent_lines++;
    return fields_were_whole(fields);
}

/* Damage to a `data` or `hash` line costs only the data, which then do not match their hash. */
static bool take_data(Report *report, Fields *fields)
{
    uint8_t bytes[LONGEST_LINE / 2];
    uint32_t number = fields_small_number(fields);
    size_t length = fields_bytes(fields, bytes, sizeof bytes);
    if (length)
        received_add_data(report->received, number, bytes, length);
    return true;
}

static bool take_hash(Report *report, Fields *fields)
{
    uint32_t number = fields_small_number(fields);
    uint64_t hash = fields_number(fields);
    if (fields_were_whole(fields))
        received_add_hash(report->received, number, hash);
    return true;
}

/* The steps of a call are measured inside the samples, so they cannot have taken more. */
static bool steps_fit_samples(const Report *report)
{
    uint64_t left = report->sum.count;
    FOR_EACH (const ProfileStep, step, report->steps) {
        if (step->flags & IN_START_UP)
            continue;
        if (step->spent > left)
            return false;
        left -= step->spent;
    }
    return true;
}

static bool take_end(Report *report, Fields *fields)
{
    report->has_ended = fields_were_whole(fields);
    bool is_complete = report->unit && report->samples->len &&
                       report->spent_lines == report->steps->len && steps_fit_samples(report);
    if (report->has_ended && !is_complete)
        result_fill_text(&report->damage, "lines of the player's report were lost on the way");
    return report->has_ended;
}

static const struct {
    const char *word;
    bool (*take)(Report *report, Fields *fields); /* false for a damaged line */
} line_kinds[] = {
    {"data", take_data},         {"hash", take_hash},
    {"model", take_model},       {"variant", take_variant},
    {"function", take_function}, {"shape", take_shape},
    {"memory", take_memory},     {"processor", take_processor},
    {"uses", take_uses},         {"workaround", take_workaround},
    {"only", take_only},         {"output", take_output},
    {"step", take_step},         {"unit", take_unit},
    {"started", take_started},   {"sample", take_sample},
    {"spent", take_spent},       {"end", take_end},
};

/* Moves past the line's first word, if it is this one. */
static bool skip_word(Fields *fields, const char *word)
{
    size_t length = strlen(word);
    size_t left = (size_t)(fields->end - fields->at);
    if (length > left || memcmp(fields->at, word, length) != 0)
        return false;
    if (length < left && fields->at[length] != ' ')
        return false;
    fields->at += length;
    return true;
}

static bool take_event(Report *report, EventKind kind, Fields *fields)
{
    report->event = event_read(kind, fields);
    bool is_sound = report->event || kind >= EVENT_BUSY;
    if (report->event && !event_ends_run(report->event) && !report->event->name)
        g_clear_pointer(&report->event, event_free);
    return is_sound;
}

static bool take_fields(Report *report, Fields *fields)
{
    g_clear_pointer(&report->event, event_free); /* what it named has returned */
    for (size_t i = 0; i < G_N_ELEMENTS(line_kinds); i++)
        if (skip_word(fields, line_kinds[i].word))
            return line_kinds[i].take(report, fields);
    for (EventKind kind = 0; kind < EVENT_KINDS; kind++)
        if (skip_word(fields, event_words[kind]))
            return take_event(report, kind, fields);
    return false;
}

static void note_damage(Report *report, const char *line)
{
    if (report->damage)
        return;
    g_autofree char *quote = text_one_line(line, LONGEST_QUOTE);
    report->damage =
        g_strdup_printf("a line of the player's report was damaged: %s", g_strchomp(quote));
}

static void take_begin(Report *report, Fields *fields)
{
    clear(report);
    start(report);
    report->has_begun = true;
    if (fields_number(fields) != REPORT_FORMAT || !fields_were_whole(fields))
        report->damage = g_strdup("the player's report is in a format that this merlinfs does not "
                                  "know; pack the model again");
}

static bool is_open(const Report *report)
{
    bool has_failed = report->event && event_ends_run(report->event);
    return report->has_begun && !report->has_ended && !has_failed;
}

bool report_take_line(Report *report, const char *line)
{
    const char *mark = strstr(line, PLAYER_MARK);
    if (!mark)
        return false;
    for (const char *next; (next = strstr(mark + 1, PLAYER_MARK)); mark = next)
        if (is_open(report))
            note_damage(report, mark); /* it has lost its end */

    Fields fields = {.at = mark + strlen(PLAYER_MARK), .end = mark + strlen(mark)};
    while (fields.end > fields.at && g_ascii_isspace(fields.end[-1]))
        fields.end--;
    fields.is_broken = fields.end - fields.at > LONGEST_LINE;
    if (skip_word(&fields, "begin")) {
        take_begin(report, &fields);
        return true;
    }
    if (!is_open(report))
        return false;
    if (!take_fields(report, &fields))
        note_damage(report, mark);
    return true;
}

bool report_has_begun(const Report *report)
{
    return report->has_begun;
}

bool report_has_ended(const Report *report)
{
    return report->has_ended;
}
