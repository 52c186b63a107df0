#include "recipes/ray/protocol/event.h"

/* In JSON an event is an object with `task` and one of these keys. */
static const char *const keys[TASK_EVENT_KINDS] = {
    [TASK_EVENT_ACTIVITY] = "activity", [TASK_EVENT_BEGIN] = "begin", [TASK_EVENT_LOG] = "log",
    [TASK_EVENT_END] = "end",           [TASK_EVENT_LAST] = "last",
};

static void output_free(void *data)
{
    TaskOutput *output = data;
    g_free(output->name);
    g_free(output->hash);
    g_free(output->data);
    g_free(output->beside);
    g_free(output);
}

TaskEnd *task_end_new(int exit, const char *error)
{
    TaskEnd *end = g_rc_box_new(TaskEnd);
    *end = (TaskEnd){.exit = exit,
                     .error = g_strdup(error),
                     .outputs = g_ptr_array_new_with_free_func(output_free),
                     .results = json_object(),
                     .commands = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref)};
    return end;
}

TaskEnd *task_end_ref(TaskEnd *end)
{
    return g_rc_box_acquire(end);
}

static void end_clear(void *data)
{
    TaskEnd *end = data;
    g_free(end->error);
    g_ptr_array_unref(end->outputs);
    json_decref(end->results);
    g_ptr_array_unref(end->commands);
    json_decref(end->tools);
    json_decref(end->facts);
    g_free(end->cpu_identity);
    g_free(end->import_key);
    g_free(end->doubt);
    g_free(end->ray_job);
}

void task_end_unref(TaskEnd *end)
{
    g_rc_box_release_full(end, end_clear);
}

TaskOutput *task_end_add_output(TaskEnd *end, const char *name, const char *hash)
{
    TaskOutput *output = g_new(TaskOutput, 1);
    *output = (TaskOutput){.name = g_strdup(name), .hash = g_strdup(hash)};
    g_ptr_array_add(end->outputs, output);
    return output;
}

const TaskOutput *task_end_find_output(const TaskEnd *end, const char *name)
{
    FOR_EACH (const TaskOutput, output, end->outputs)
        if (streq(output->name, name))
            return output;
    return NULL;
}

static Json *outputs_to_json(const GPtrArray *outputs)
{
    Json *files = json_object();
    FOR_EACH (const TaskOutput, output, outputs) {
        Json *file = json_object();
        json_set_text(file, "hash", output->hash);
        json_set_optional_text(file, "data", output->data);
        json_set_optional_text(file, "beside", output->beside);
        json_object_set_new(files, output->name, file);
    }
    return files;
}

static Json *end_to_json(const TaskEnd *end)
{
    Json *commands = json_array();
    FOR_EACH (const List, command, end->commands)
        json_array_append_new(commands, json_from_words(list_words(command)));
    Json *json = json_object();
    json_set_int(json, "exit", end->exit);
    json_set_optional_text(json, "error", end->error);
    json_object_set_new(json, "files", outputs_to_json(end->outputs));
    json_set_value(json, "results", end->results);
    json_object_set_new(json, "commands", commands);
    json_set_optional_value(json, "tools", end->tools);
    json_set_optional_value(json, "facts", end->facts);
    json_set_bool(json, "took_other_compiler", end->took_other_compiler);
    json_set_optional_text(json, "cpu", end->cpu_identity);
    json_set_optional_text(json, "import_key", end->import_key);
    json_set_optional_text(json, "doubt", end->doubt);
    json_set_optional_text(json, "ray_job", end->ray_job);
    return json;
}

static TaskEnd *end_from_json(const Json *json)
{
    TaskEnd *end = task_end_new((int)json_get_int(json, "exit"), json_get_text(json, "error"));
    const char *name = NULL;
    Json *file = NULL;
    json_object_foreach (json_object_get(json, "files"), name, file) {
        TaskOutput *output = task_end_add_output(end, name, json_get_text(file, "hash"));
        output->data = g_strdup(json_get_text(file, "data"));
        output->beside = g_strdup(json_get_text(file, "beside"));
    }
    json_object_update(end->results, json_object_get(json, "results"));
    const Json *commands = json_object_get(json, "commands");
    for (size_t i = 0; i < json_array_size(commands); i++)
        g_ptr_array_add(end->commands, json_to_list(json_array_get(commands, i)));
    end->tools = json_incref(json_object_get(json, "tools"));
    end->facts = json_incref(json_object_get(json, "facts"));
    end->took_other_compiler = json_is_true(json_object_get(json, "took_other_compiler"));
    end->cpu_identity = g_strdup(json_get_text(json, "cpu"));
    end->import_key = g_strdup(json_get_text(json, "import_key"));
    end->doubt = g_strdup(json_get_text(json, "doubt"));
    end->ray_job = g_strdup(json_get_text(json, "ray_job"));
    return end;
}

Json *task_event_to_json(const TaskEvent *event)
{
    Json *json = json_object();
    const char *key = keys[event->kind];
    json_set_int(json, "task", event->task);
    if (event->kind == TASK_EVENT_END)
        json_object_set_new(json, key, end_to_json(event->end));
    else if (event->kind == TASK_EVENT_LAST)
        json_set_bool(json, key, true);
    else
        json_set_text(json, key, event->text);
    return json;
}

TaskEvent task_event_from_json(const Json *json)
{
    guint task = (guint)json_get_int(json, "task");
    if (json_is_true(json_object_get(json, keys[TASK_EVENT_LAST])))
        return (TaskEvent){.kind = TASK_EVENT_LAST};
    const Json *end = json_object_get(json, keys[TASK_EVENT_END]);
    if (end)
        return (TaskEvent){.kind = TASK_EVENT_END, .task = task, .end = end_from_json(end)};
    for (TaskEventKind kind = TASK_EVENT_ACTIVITY; kind <= TASK_EVENT_LOG; kind++) {
        const char *text = json_get_text(json, keys[kind]);
        if (text)
            return (TaskEvent){.kind = kind, .task = task, .text = text};
    }
    return (TaskEvent){.kind = TASK_EVENT_UNKNOWN, .task = task};
}

void task_event_clear(TaskEvent *event)
{
    g_clear_pointer(&event->end, task_end_unref);
}
