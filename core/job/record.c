#include "core/job/record.h"

#include "core/base/text.h"

const char *const job_state_names[] = {"queued",    "running", "done", "failed",
                                       "cancelled", "lost",    NULL};

JobState job_state_parse(const char *name)
{
    JobState state = JOB_QUEUED;
    while (state < JOB_STATES && !streq(job_state_names[state], name))
        state++;
    return state;
}

/* Reading */

static JobIds read_ids(const Json *array)
{
    size_t count = json_array_size(array);
    JobId *ids = g_new(JobId, count);
    for (size_t i = 0; i < count; i++)
        ids[i] = json_integer_value(json_array_get(array, i));
    return (JobIds){.count = count, .ids = ids};
}

/* The strings stay the array's. */
static Words read_words(const Json *array)
{
    const char **words = g_new0(const char *, json_array_size(array) + 1);
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(array); i++) {
        const char *word = json_string_value(json_array_get(array, i));
        if (word)
            words[count++] = word;
    }
    return words;
}

static void free_arrays(JobRecord *record)
{
    g_free((void *)record->words);
    g_free((void *)record->results);
    g_free(record->after.ids);
    g_free(record->children.ids);
}

static void read_fields(JobRecord *record)
{
    Json *json = record->json;
    free_arrays(record);
    *record = (JobRecord){
        .command = json_get_text(json, "command"),
        .words = read_words(json_object_get(json, "words")),
        .directory = json_get_text(json, "directory"),
        .root = json_get_text(json, "root"),
        .place = json_get_text(json, "place"),
        .label = json_get_text(json, "label"),
        .title = json_get_text(json, "title"),
        .parent = json_get_int(json, "parent"),
        .retry_of = json_get_int(json, "retry_of"),
        .after = read_ids(json_object_get(json, "after")),
        .priority = (int)json_get_int(json, "priority"),
        .held = json_is_true(json_object_get(json, "held")),
        .submitted = json_get_text(json, "submitted"),
        .nonce = json_get_text(json, "nonce"),
        .umask = (mode_t)json_get_int(json, "umask"),
        .limits = json_object_get(json, "limits"),
        .launcher = json_get_text(json, "launcher"),
        .state = job_state_parse(json_get_text(json, "state")),
        .started = json_get_text(json, "started"),
        .stage = json_get_text(json, "stage"),
        .attempt = (int)json_get_int(json, "attempt"),
        .warning = json_get_text(json, "warning"),
        .children = read_ids(json_object_get(json, "children")),
        .results = read_words(json_object_get(json, "results")),
        .cancel = json_is_true(json_object_get(json, "cancel")),
        .ended = json_get_text(json, "ended"),
        .exit = (int)json_get_int(json, "exit"),
        .error = json_get_text(json, "error"),
        .device = json_get_text(json, "device"),
        .replacing = json_get_text(json, "replacing"),
        .last_words = json_get_text(json, "last_words"),
        .json = json,
    };
}

static void fold(Json *folded, Json *line)
{
    const char *key = NULL;
    Json *value = NULL;
    json_object_foreach (line, key, value) {
        bool extends = key[0] == '+';
        const char *name = extends ? key + 1 : key;
        Json *earlier = json_object_get(folded, name);
        if (extends && json_is_array(earlier))
            json_array_extend(earlier, value);
        else if (extends && json_is_object(earlier))
            json_object_update(earlier, value);
        else
            json_object_set(folded, name, value);
    }
}

static void fold_lines(Json *folded, const GString *text)
{
    size_t start = 0;
    while (start < text->len) {
        const char *line = text->str + start;
        const char *end = memchr(line, '\n', text->len - start);
        size_t length = end ? (size_t)(end - line) : text->len - start;
        g_autoptr(Json) parsed = length ? json_loadb(line, length, 0, NULL) : NULL;
        fold(folded, parsed);
        start += length + 1;
    }
}

bool record_parse(JobRecord *record, const GString *text)
{
    record->json = json_object();
    if (text)
        fold_lines(record->json, text);
    read_fields(record);
    return record->state != JOB_STATES && record->command;
}

void record_clear(JobRecord *record)
{
    free_arrays(record);
    json_decref(record->json);
    *record = (JobRecord){0};
}

/* Writing */

static Json *ids_to_json(JobIds ids)
{
    Json *array = json_array();
    for (size_t i = 0; i < ids.count; i++)
        json_array_append_new(array, json_integer(ids.ids[i]));
    return array;
}

GString *record_first_line(const JobRecord *record)
{
    g_autoptr(Json) line = json_object();
    json_set_text(line, "state", job_state_names[JOB_QUEUED]);
    json_set_text(line, "command", record->command);
    json_set_words(line, "words", record->words);
    json_set_text(line, "directory", record->directory);
    json_set_text(line, "place", record->place);
    json_set_text(line, "label", record->label);
    json_object_set_new(line, "parent",
                        record->parent ? json_integer(record->parent) : json_null());
    json_object_set_new(line, "after", ids_to_json(record->after));
    json_set_int(line, "priority", record->priority);
    json_set_int(line, "umask", record->umask);
    json_set_text(line, "submitted", record->submitted);
    json_set_text(line, "nonce", record->nonce);
    json_set_text(line, "root", record->root);
    json_set_optional_text(line, "title", record->title);
    if (record->held)
        json_set_bool(line, "held", true);
    if (record->retry_of)
        json_set_int(line, "retry_of", record->retry_of);
    json_set_optional_value(line, "limits", record->limits);
    json_set_optional_text(line, "launcher", record->launcher);
    GString *text = g_string_new(NULL);
    json_append(text, line, JSON_COMPACT);
    return text;
}

static void write_state(Json *line, const JobChange *change)
{
    bool ends = change->state != JOB_RUNNING;
    if (ends) {
        json_set_int(line, "exit", change->exit);
        json_set_text(line, "error", change->error);
    }
    g_autofree char *now = text_time(g_get_real_time());
    json_set_text(line, "state", job_state_names[change->state]);
    json_set_text(line, ends ? "ended" : "started", now);
}

static void write_replacements(Json *line, const JobChange *change)
{
    if (change->attempt) {
        json_set_int(line, "attempt", change->attempt);
        json_object_set_new(line, "outputs", json_object());
        json_object_set_new(line, "facts", json_object());
        json_object_set_new(line, "cache_steps", json_array());
    }
    if (change->cancel)
        json_set_bool(line, "cancel", true);
    if (change->release)
        json_set_bool(line, "held", false);
    if (change->replaced)
        json_set_text(line, "replacing", NULL);
    json_set_optional_text(line, "stage", change->stage);
    json_set_optional_text(line, "warning", change->warning);
    if (change->needs)
        json_object_set_new(line, "needs", needs_to_json(change->needs));
    json_set_optional_text(line, "device", change->device);
    json_set_optional_text(line, "replacing", change->replacing);
    json_set_optional_text(line, "last_words", change->last_words);
}

/* Takes `item`. */
static void add_item(Json *line, const char *key, Json *item)
{
    json_object_set_new(line, key, json_pack("[o]", item));
}

/* Takes `value`. */
static void add_member(Json *line, const char *key, const char *name, Json *value)
{
    g_autofree char *valid = g_utf8_make_valid(name, -1);
    json_object_set_new(line, key, json_pack("{so}", valid, value));
}

static Json *cache_step_to_json(const CacheStep *step)
{
    Json *object = json_object();
    json_set_text(object, "step", step->step);
    json_set_bool(object, "hit", step->hit);
    json_set_text(object, "why", step->why);
    return object;
}

static void write_additions(Json *line, const JobChange *change)
{
    if (change->child)
        add_item(line, "+children", json_integer(change->child));
    if (change->result)
        add_item(line, "+results", json_text(change->result));
    if (change->input.name)
        add_member(line, "+inputs", change->input.name, json_text(change->input.text));
    if (change->output.name)
        add_member(line, "+outputs", change->output.name, json_text(change->output.text));
    if (change->tool.name)
        add_member(line, "+tools", change->tool.name, json_incref(change->tool.value));
    if (change->fact.name)
        add_member(line, "+facts", change->fact.name, json_text(change->fact.text));
    if (change->command)
        add_item(line, "+commands", json_from_words(change->command));
    if (change->cache_step)
        add_item(line, "+cache_steps", cache_step_to_json(change->cache_step));
    if (change->extension.name) {
        g_autofree char *key = g_strconcat("+", change->extension.name, NULL);
        json_object_set_new(line, key, json_copy(change->extension.value));
    }
}

static bool append_line(JobRecord *record, int fd, Json *line)
{
    /* The newline comes first, so that it ends any torn line. */
    g_autoptr(GString) text = g_string_new("\n");
    json_append(text, line, JSON_COMPACT);
    if (!fd_write(fd, text->str, text->len - 1))
        return false;
    fold(record->json, line);
    read_fields(record);
    return true;
}

bool record_append(JobRecord *record, int fd, const JobChange *change)
{
    g_autoptr(Json) line = json_object();
    if (change->state != JOB_QUEUED)
        write_state(line, change);
    write_replacements(line, change);
    write_additions(line, change);
    return append_line(record, fd, line);
}

void record_show(const JobRecord *record, JobId id, JobState state, int exit_status, GString *out)
{
    /* These come first, and are there from the start. */
    g_autoptr(Json) shown = json_object();
    json_set_int(shown, "id", id);
    json_object_set_new(shown, "state", json_null());
    json_object_set_new(shown, "exit", json_null());
    json_object_set_new(shown, "commands", json_array());
    FOR_EACH_WORD (key, WORDS("tools", "inputs", "outputs"))
        json_object_set_new(shown, key, json_object());

    json_object_update(shown, record->json);
    FOR_EACH_WORD (hidden, WORDS("needs", "replacing", "umask", "cancel", "limits", "launcher",
                                 "nonce", "last_words"))
        json_object_del(shown, hidden);
    json_set_text(shown, "state", job_state_names[state]);
    json_set_text(shown, "cache", record_cache_outcome(record));
    if (state >= JOB_DONE)
        json_set_int(shown, "exit", exit_status);
    json_append(out, shown, JSON_INDENT(2));
}

/* The maps and lists */

static List *names_in(const JobRecord *record, const char *key)
{
    List *names = list_new();
    const char *name = NULL;
    Json *value = NULL;
    json_object_foreach (json_object_get(record->json, key), name, value)
        list_add(names, name);
    return names;
}

List *record_input_paths(const JobRecord *record)
{
    return names_in(record, "inputs");
}

const char *record_input_hash(const JobRecord *record, const char *path)
{
    return json_get_text(record_inputs_json(record), path);
}

List *record_output_names(const JobRecord *record)
{
    return names_in(record, "outputs");
}

const char *record_output_hash(const JobRecord *record, const char *name)
{
    return json_get_text(json_object_get(record->json, "outputs"), name);
}

List *record_fact_keys(const JobRecord *record)
{
    return names_in(record, "facts");
}

const char *record_fact(const JobRecord *record, const char *key)
{
    return json_get_text(json_object_get(record->json, "facts"), key);
}

const char *record_tool_path(const JobRecord *record, const char *name)
{
    return json_get_text(json_object_get(record_tools_json(record), name), "path");
}

const char *record_tool_version(const JobRecord *record, const char *name)
{
    return json_get_text(json_object_get(record_tools_json(record), name), "version");
}

GPtrArray *record_commands(const JobRecord *record)
{
    const Json *stored = record_commands_json(record);
    GPtrArray *commands = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    for (size_t i = 0; i < json_array_size(stored); i++)
        g_ptr_array_add(commands, json_to_list(json_array_get(stored, i)));
    return commands;
}

GArray *record_cache_steps(const JobRecord *record)
{
    const Json *stored = json_object_get(record->json, "cache_steps");
    GArray *steps = g_array_new(FALSE, FALSE, sizeof(CacheStep));
    for (size_t i = 0; i < json_array_size(stored); i++) {
        const Json *item = json_array_get(stored, i);
        CacheStep step = {.step = json_get_text(item, "step"),
                          .hit = json_is_true(json_object_get(item, "hit")),
                          .why = json_get_text(item, "why")};
        g_array_append_val(steps, step);
    }
    return steps;
}

Needs *record_needs(const JobRecord *record)
{
    return needs_from_json(json_object_get(record->json, "needs"));
}

const char *record_cache_outcome(const JobRecord *record)
{
    g_autoptr(GArray) steps = record_cache_steps(record);
    if (!steps->len)
        return NULL;
    guint hits = 0;
    for (guint i = 0; i < steps->len; i++)
        hits += g_array_index(steps, CacheStep, i).hit;
    if (hits == steps->len)
        return "hit";
    return hits ? "partial" : "miss";
}

Json *record_inputs_json(const JobRecord *record)
{
    return json_object_get(record->json, "inputs");
}

Json *record_tools_json(const JobRecord *record)
{
    return json_object_get(record->json, "tools");
}

Json *record_commands_json(const JobRecord *record)
{
    return json_object_get(record->json, "commands");
}

Json *record_extension(const JobRecord *record, const char *key)
{
    return json_object_get(record->json, key);
}
