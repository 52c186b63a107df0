#include "targets/merlin/targetgen/progress.h"

#include "targets/merlin/targetgen/lookup.h"
#include "targets/merlin/targetgen/rules.h"

/* People edit an execution's files, so each field that a rule reads is made a string, or null. */
static Json *texts_of(const Json *object, Words keys)
{
    Json *texts = json_object();
    FOR_EACH_WORD (key, keys)
        json_set_text(texts, key, json_get_text(object, key));
    return texts;
}

static Json *describe_request(const Json *request)
{
    Json *texts = texts_of(
        request, WORDS("id", "status", "question", "recommended_option", "selected_option"));
    Json *options = json_array();
    size_t index = 0;
    Json *option = NULL;
    json_array_foreach (json_object_get(request, "options"), index, option)
        json_array_append_new(options, texts_of(option, WORDS("id", "description")));
    json_object_set_new(texts, "options", options);
    return texts;
}

static Json *describe_requests(const Execution *execution)
{
    Json *requests = json_array();
    const char *id = NULL;
    Json *request = NULL;
    json_object_foreach (execution->requests, id, request)
        json_array_append_new(requests, describe_request(request));
    return requests;
}

static Json *describe_task(const Execution *execution, const char *id)
{
    if (!id)
        return json_null();
    const Json *state = execution_task_state(execution, id);
    const Json *logs = json_object_get(state, "logs");
    const Json *last_log = json_array_get(logs, json_array_size(logs) - 1);
    Json *texts = texts_of(state, WORDS("status", "current_stage", "execution_adapter"));
    json_set_text(texts, "id", id);
    json_set_text(texts, "note", json_string_value(last_log));
    return texts;
}

static Json *describe_tasks(const Execution *execution)
{
    g_autoptr(List) order = lookup_strings(execution->state, "task_order");
    Json *tasks = json_array();
    FOR_EACH (const char, id, order)
        json_array_append_new(tasks, describe_task(execution, id));
    return tasks;
}

void progress_report(const Execution *execution, const char *report, GString *out)
{
    g_autoptr(Json) scope =
        texts_of(execution->state, WORDS("target", "workflow", "prompt_backend", "current_task",
                                         "current_stage", "open_question_id"));
    json_object_set_new(scope, "tasks", describe_tasks(execution));
    json_object_set_new(scope, "requests", describe_requests(execution));
    json_object_set_new(scope, "task", describe_task(execution, execution_current_task(execution)));
    json_object_set_new(scope, "request", describe_request(execution_current_request(execution)));
    json_set_text(scope, "directory",
                  workspace_short_path(execution->ws, execution->outputs->directory));
    rules_report(out, report, scope);
}
