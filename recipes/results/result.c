/* Each struct has a table of its fields, which reading, writing, starting and freeing all follow.
 */
#include "recipes/results/result.h"

#include <stddef.h>

const char *const verdict_names[VERDICTS] = {
    [VERDICT_UNKNOWN] = "unknown", [VERDICT_PASSED] = "passed", [VERDICT_FAILED] = "failed",
    [VERDICT_TIMEOUT] = "timeout", [VERDICT_KILLED] = "killed",
};

typedef enum {
    TEXT,
    TEXT_OR_NULL, /* written as null where it is lacking; any other field is then left out */
    WHOLE,
    REAL,
    FLAG,
    YES_OR_NO,
    WORD_LIST,
    OBJECT,
} FieldType;

typedef struct {
    const char *key;
    size_t offset;
    FieldType type;
} Field;

#define FIELD(Struct, field, field_type)                                       \
    {                                                                          \
        .key = #field, .offset = offsetof(Struct, field), .type = (field_type) \
    }

static const Field name_fields[] = {
    FIELD(Result, job, WHOLE),
    FIELD(Result, time, TEXT),
    FIELD(Result, backend, TEXT),
    FIELD(Result, target, TEXT_OR_NULL),
    FIELD(Result, hw, TEXT_OR_NULL),
    FIELD(Result, label, TEXT_OR_NULL),
    FIELD(Result, model, TEXT),
    FIELD(Result, variant, TEXT),
    {0},
};

static const Field other_fields[] = {
    FIELD(Result, shapes, WORD_LIST),
    FIELD(Result, made_up_inputs, FLAG),
    FIELD(Result, device, TEXT),
    FIELD(Result, threads, WHOLE),
    FIELD(Result, runtime, TEXT),
    FIELD(Result, only_dispatch, TEXT),
    FIELD(Result, processor_word, WHOLE),
    FIELD(Result, vector, YES_OR_NO),
    FIELD(Result, accelerator, YES_OR_NO),
    FIELD(Result, workaround, TEXT),
    FIELD(Result, unchecked, TEXT),
    FIELD(Result, fault, TEXT),
    FIELD(Result, located, TEXT),
    FIELD(Result, profile, TEXT),
    FIELD(Result, start_up, WHOLE),
    FIELD(Result, memory, WHOLE),
    FIELD(Result, peak_memory, WHOLE),
    FIELD(Result, module_size, WHOLE),
    FIELD(Result, accepted, FLAG),
    FIELD(Result, exit, WHOLE),
    FIELD(Result, exit_code, WHOLE),
    FIELD(Result, raw_verdict, TEXT),
    FIELD(Result, assertion, TEXT),
    FIELD(Result, guest_reported, YES_OR_NO),
    FIELD(Result, target_cycles, WHOLE),
    FIELD(Result, last_dispatch, TEXT),
    FIELD(Result, last_dispatch_returned, YES_OR_NO),
    FIELD(Result, traced, FLAG),
    FIELD(Result, truncated, FLAG),
    FIELD(Result, reported, OBJECT),
    FIELD(Result, reported_model, TEXT),
    FIELD(Result, reported_variant, TEXT),
    FIELD(Result, load, REAL),
    FIELD(Result, node, TEXT),
    FIELD(Result, command, TEXT),
    FIELD(Result, source, TEXT_OR_NULL),
    FIELD(Result, model_sha256, TEXT_OR_NULL),
    FIELD(Result, artifact_sha256, TEXT_OR_NULL),
    FIELD(Result, compiler, TEXT_OR_NULL),
    FIELD(Result, flags, WORD_LIST),
    FIELD(Result, compiled_by, WHOLE),
    FIELD(Result, workspace_commit, TEXT_OR_NULL),
    FIELD(Result, inputs, OBJECT),
    FIELD(Result, tools, OBJECT),
    FIELD(Result, imported_from, TEXT),
    FIELD(Result, search, OBJECT),
    {0},
};

static const Field hardware_fields[] = {
    FIELD(Hardware, name, TEXT),
    FIELD(Hardware, cpu, TEXT),
    FIELD(Hardware, cores, WHOLE),
    FIELD(Hardware, bitstream_sha256, TEXT),
    FIELD(Hardware, simulator_sha256, TEXT),
    {0},
};

static const Field settings_fields[] = {
    FIELD(BackendSettings, runtime, TEXT),
    FIELD(BackendSettings, wrapper, TEXT),
    {0},
};

static const Field check_fields[] = {
    FIELD(Check, reference, TEXT),   FIELD(Check, values, WHOLE),
    FIELD(Check, non_finite, WHOLE), FIELD(Check, largest_error, REAL),
    FIELD(Check, cosine, REAL),      FIELD(Check, tolerance, REAL),
    FIELD(Check, noise, REAL),       FIELD(Check, tolerated, WHOLE),
    FIELD(Check, difference, TEXT),  {0},
};

static void read_field(FieldType type, void *field, Json *value)
{
    switch (type) {
    case TEXT:
    case TEXT_OR_NULL:
        *(char **)field = g_strdup(json_string_value(value));
        break;
    case WHOLE:
        *(int64_t *)field = number_or_none(value);
        break;
    case REAL:
        *(double *)field = json_is_number(value) ? json_number_value(value) : NAN;
        break;
    case FLAG:
        *(bool *)field = json_is_true(value);
        break;
    case YES_OR_NO:
        *(YesOrNo *)field = yes_or_no_from_json(value);
        break;
    case WORD_LIST:
        *(List **)field = json_is_array(value) ? json_to_list(value) : NULL;
        break;
    case OBJECT:
        *(Json **)field = json_is_object(value) ? json_incref(value) : NULL;
        break;
    }
}

/* NULL for a field that is left out. */
static Json *write_field(FieldType type, const void *field)
{
    switch (type) {
    case TEXT:
        return *(char *const *)field ? json_text(*(char *const *)field) : NULL;
    case TEXT_OR_NULL:
        return json_text(*(char *const *)field);
    case WHOLE:
        return *(const int64_t *)field == NO_NUMBER ? NULL : json_integer(*(const int64_t *)field);
    case REAL:
        return isnan(*(const double *)field) ? NULL : json_real(*(const double *)field);
    case FLAG:
        return *(const bool *)field ? json_true() : NULL;
    case YES_OR_NO:
        return yes_or_no_to_json(*(const YesOrNo *)field);
    case WORD_LIST:
        return *(List *const *)field ? json_from_words(list_words(*(List *const *)field)) : NULL;
    case OBJECT:
        return json_incref(*(Json *const *)field);
    }
    return NULL;
}

static void read_fields(const Field *fields, void *to, const Json *object)
{
    FOR_EACH_ROW (Field, field, fields, key)
        read_field(field->type, (char *)to + field->offset, json_object_get(object, field->key));
}

static Json *write_fields(const Field *fields, const void *from, Json *object)
{
    FOR_EACH_ROW (Field, field, fields, key) {
        Json *value = write_field(field->type, (const char *)from + field->offset);
        if (value)
            json_object_set_new(object, field->key, value);
    }
    return object;
}

static void free_fields(const Field *fields, void *owner)
{
    FOR_EACH_ROW (Field, field, fields, key) {
        void *value = (char *)owner + field->offset;
        if (field->type == TEXT || field->type == TEXT_OR_NULL)
            g_free(*(char **)value);
        else if (field->type == OBJECT)
            json_decref(*(Json **)value);
        else if (field->type == WORD_LIST && *(List **)value)
            g_ptr_array_unref(*(List **)value);
    }
}

/* A file that someone else wrote may give only the hardware's name. */
static void read_hardware(Hardware *hardware, Json *value)
{
    read_fields(hardware_fields, hardware, value);
    if (json_is_string(value))
        hardware->name = g_strdup(json_string_value(value));
    hardware->details = json_is_object(value) ? json_copy(value) : json_object();
}

static Json *write_hardware(const Hardware *hardware)
{
    Json *object = write_fields(hardware_fields, hardware, json_object());
    json_object_update_missing(object, hardware->details);
    return object;
}

static void clear_hardware(Hardware *hardware)
{
    free_fields(hardware_fields, hardware);
    json_decref(hardware->details);
}

Hardware *hardware_new(void)
{
    Hardware *hardware = g_new(Hardware, 1);
    read_hardware(hardware, NULL);
    return hardware;
}

void hardware_free(Hardware *hardware)
{
    clear_hardware(hardware);
    g_free(hardware);
}

void hardware_copy(Hardware *to, const Hardware *from)
{
    g_autoptr(Json) object = write_hardware(from);
    clear_hardware(to);
    read_hardware(to, object);
}

static Verdict read_verdict(const char *name)
{
    if (!name || !*name)
        return VERDICT_UNKNOWN;
    for (Verdict verdict = 0; verdict < VERDICTS; verdict++)
        if (streq(name, verdict_names[verdict]))
            return verdict;
    return VERDICT_FAILED;
}

Result *result_from_json(const Json *object)
{
    Result *result = g_new0(Result, 1);
    const Json *dispatches = json_object_get(object, "dispatches");
    const Json *check = json_object_get(object, "check");
    read_fields(name_fields, result, object);
    read_fields(other_fields, result, object);
    result->verdict = read_verdict(json_get_text(object, "verdict"));
    result->measurements = measurements_from_json(json_object_get(object, "measurements"));
    result->dispatches = dispatches ? measurements_from_json(dispatches) : NULL;
    result->check.was_made = json_is_object(check);
    read_fields(check_fields, &result->check, check);
    read_fields(settings_fields, &result->settings, json_object_get(object, "settings"));
    read_hardware(&result->hardware, json_object_get(object, "hardware"));
    return result;
}

Json *result_to_json(const Result *result)
{
    Json *object = write_fields(name_fields, result, json_object());
    json_set_text(object, "verdict", verdict_names[result->verdict]);
    json_object_set_new(object, "measurements", measurements_to_json(result->measurements));
    if (result->dispatches)
        json_object_set_new(object, "dispatches", measurements_to_json(result->dispatches));
    if (result->check.was_made)
        json_object_set_new(object, "check",
                            write_fields(check_fields, &result->check, json_object()));
    json_object_set_new(object, "hardware", write_hardware(&result->hardware));
    json_object_set_new(object, "settings",
                        write_fields(settings_fields, &result->settings, json_object()));
    return write_fields(other_fields, result, object);
}

Result *result_new(void)
{
    return result_from_json(NULL);
}

void result_free(Result *result)
{
    free_fields(name_fields, result);
    free_fields(other_fields, result);
    free_fields(check_fields, &result->check);
    free_fields(settings_fields, &result->settings);
    clear_hardware(&result->hardware);
    g_ptr_array_unref(result->measurements);
    g_clear_pointer(&result->dispatches, g_ptr_array_unref);
    g_free(result);
}

void result_set_text(char **field, const char *text)
{
    char *copy = g_strdup(text);
    g_free(*field);
    *field = copy;
}

void result_fill_text(char **field, const char *text)
{
    if (!*field)
        *field = g_strdup(text);
}

/* Results that name no reference are from when there was only one. */
const char *result_reference(const Result *result)
{
    const Check *check = &result->check;
    if (!check->was_made)
        return NULL;
    return check->reference && *check->reference ? check->reference : REFERENCE_IREE;
}

bool result_was_checked(const Result *result)
{
    return result->check.was_made && (result->check.difference || !result->unchecked);
}

/* Other work on the machine does not change a count of instructions. */
bool result_was_busy(const Result *result)
{
    const Measurement *first = array_item(result->measurements, 0);
    if (first && streq(first->unit, UNIT_INSTRUCTIONS))
        return false;
    return result->hardware.cores > 0 && result->load > (double)result->hardware.cores;
}

bool result_is_players(const Result *result)
{
    return streq(result->runtime, RUNTIME_PLAYER);
}

const char *result_tool_hash(const Result *result, const char *tool)
{
    return json_get_text(json_object_get(result->tools, tool), "sha256");
}
