#include "targets/merlin/targetgen/saving.h"

#include "targets/merlin/targetgen/rules.h"

static void derive_state(Execution *execution)
{
    const char *id = execution_current_task(execution);
    const Json *task = execution_task_state(execution, id);
    const char *stage = json_get_text(task, "current_stage");
    FOR_EACH_WORD (key, WORDS("target", "workflow", "prompt_backend"))
        json_set_text(execution->state, key, json_get_text(execution->bundle, key));
    json_set_text(execution->state, "current_task", stage ? id : NULL);
    json_set_text(execution->state, "current_stage", stage);
    json_set_text(execution->state, "open_question_id", json_get_text(task, "open_question_id"));
}

static void add_brief(const Execution *execution, Json *task, size_t index)
{
    g_autoptr(Json) scope = json_pack("{sO}", "task", task);
    g_autoptr(Json) brief = rules_value("execution", "brief", scope);
    outputs_add(execution->outputs, brief, 0, "briefs/%02zu-%s.md", index + 1,
                json_get_text(task, "id"));
}

/* A saved bundle's prompt is written only if it is missing, and only in the target's directory. */
static void add_prompt(const Execution *execution, Json *task, size_t index)
{
    if (streq(json_get_text(execution->bundle, "prompt_backend"), "none")) {
        json_set_text(task, "prompt_packet", NULL);
        json_set_text(task, "response_packet", NULL);
        return;
    }
    g_autofree char *named = execution_prompt_path(execution, index);
    g_autofree char *path = g_canonicalize_filename(named, NULL);
    g_autofree char *response = execution_response_path(execution, index);
    json_set_text(task, "prompt_packet", strrchr(path, '/') + 1);
    json_set_text(task, "response_packet", strrchr(response, '/') + 1);
    bool is_inside = path_below(path, execution->outputs->directory);
    if (execution->has_new_bundle || (is_inside && !file_exists(path)))
        outputs_add(execution->outputs, json_object_get(task, "prompt"), 0, "%s", path);
}

static void add_task(const Execution *execution, Json *task, size_t index)
{
    if (execution->has_new_bundle)
        add_brief(execution, task, index);
    add_prompt(execution, task, index);
    outputs_add(execution->outputs, json_object_get(task, "execution_state"), 0,
                "task_states/%s.json", json_get_text(task, "id"));
}

void saving_add_request(const Execution *execution, const Json *request)
{
    outputs_add(execution->outputs, request, DURABLE, EXECUTION_REQUESTS "/%s.json",
                json_get_text(request, "id"));
}

/* The state goes last, so that whoever sees it change finds the rest written. */
void saving_add_all(Execution *execution)
{
    derive_state(execution);
    const Json *tasks = json_object_get(execution->bundle, "tasks");
    for (size_t i = 0; i < json_array_size(tasks); i++)
        add_task(execution, json_array_get(tasks, i), i);
    const Json *provider = json_object_get(execution->bundle, "provider_config");
    outputs_add(execution->outputs, json_object_size(provider) ? provider : json_null(), 0,
                "provider_backend.json");
    outputs_add(execution->outputs, execution->bundle, DURABLE, EXECUTION_BUNDLE);
    const char *id = NULL;
    Json *request = NULL;
    json_object_foreach (execution->requests, id, request)
        saving_add_request(execution, request);
    outputs_add(execution->outputs, execution->state, DURABLE, EXECUTION_STATE);
}
