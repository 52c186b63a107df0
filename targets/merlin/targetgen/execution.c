#include "targets/merlin/targetgen/execution.h"

#include "core/base/text.h"
#include "targets/merlin/targetgen/lookup.h"
#include "targets/merlin/targetgen/rules.h"

/* Merlin repeats these fields of a task in its state. */
static const char *const repeated_fields[] = {
    "repo_root",
    "execution_adapter",
    "mutation_policy",
    "artifacts_in",
    "artifacts_out",
    "validation_commands",
    "credential_requirements",
    "handoff_contract",
    NULL,
};

static Execution *execution_new(const Workspace *ws, Outputs *outputs)
{
    /* The state has parts of the spec and of the responses, so it is as private as they were. */
    g_autofree char *state = path_join(outputs->directory, EXECUTION_STATE);
    outputs_add_source(outputs, state);
    Execution *execution = g_new(Execution, 1);
    *execution = (Execution){.ws = ws, .outputs = outputs, .requests = json_object()};
    return execution;
}

void execution_free(Execution *execution)
{
    json_decref(execution->bundle);
    json_decref(execution->state);
    json_decref(execution->requests);
    g_free(execution);
}

Json *execution_task_state(const Execution *execution, const char *id)
{
    return json_object_get(json_object_get(execution->state, "tasks"), id);
}

const char *execution_current_task(const Execution *execution)
{
    const Json *order = json_object_get(execution->state, "task_order");
    for (size_t i = 0; i < json_array_size(order); i++) {
        const char *id = json_string_value(json_array_get(order, i));
        if (!streq(json_get_text(execution_task_state(execution, id), "status"), "completed"))
            return id;
    }
    return NULL;
}

List *execution_list_requests(const Execution *execution)
{
    g_autofree char *directory = path_join(execution->outputs->directory, EXECUTION_REQUESTS);
    return directory_list(directory, ".json");
}

Json *execution_request(const Execution *execution, const char *task, const char *stage)
{
    g_autofree char *id = g_strconcat(task, "-", stage, NULL);
    return json_object_get(execution->requests, id);
}

Json *execution_current_request(const Execution *execution)
{
    const char *task = execution_current_task(execution);
    const char *stage = json_get_text(execution_task_state(execution, task), "current_stage");
    return stage ? execution_request(execution, task, stage) : NULL;
}

/* The bundle of a directory that was copied or moved still names the original's prompts/, so a
 * saved name that ends as usual stands for the directory's own. */
static char *prompts_directory(const Execution *execution)
{
    const char *named = json_get_text(execution->bundle, "prompts_dir");
    g_autofree char *usual = path_join("/", json_get_text(execution->bundle, "target"), "prompts");
    bool is_absolute = named && named[0] == '/';
    if (is_absolute && (execution->has_new_bundle || !g_str_has_suffix(named, usual)))
        return g_strdup(named);
    return path_join(execution->outputs->directory, "prompts");
}

char *execution_prompt_path(const Execution *execution, size_t index)
{
    g_autofree char *directory = prompts_directory(execution);
    g_autofree char *name = g_strdup_printf("prompt_%03zu.md", index + 1);
    return path_join(directory, name);
}

/* Merlin's `execute` looks in the directory's own prompts/, whatever its bundle says. */
char *execution_response_path(const Execution *execution, size_t index)
{
    g_autofree char *name = g_strdup_printf("prompt_%03zu.response.md", index + 1);
    g_autofree char *own = path_join(execution->outputs->directory, "prompts", name);
    if (file_exists(own))
        return g_steal_pointer(&own);
    g_autofree char *directory = prompts_directory(execution);
    return path_join(directory, name);
}

static bool read_requests(Execution *execution, GError **error)
{
    g_autoptr(List) ids = execution_list_requests(execution);
    FOR_EACH (const char, id, ids) {
        g_autofree char *name = g_strconcat(EXECUTION_REQUESTS "/", id, ".json", NULL);
        g_autoptr(Json) request = NULL;
        if (!outputs_read(execution->outputs, name, &request, error))
            return false;
        json_set_text(request, "id", id);
        json_object_set(execution->requests, id, request);
    }
    return true;
}

static bool read_progress(Execution *execution, GError **error)
{
    g_autoptr(GError) cause = NULL;
    if (outputs_read(execution->outputs, EXECUTION_STATE, &execution->state, &cause) &&
        read_requests(execution, &cause))
        return true;
    return fail(error, cause->code, "%s; mend it, or begin again with `execute --reset`",
                cause->message);
}

/* Locking makes the directory, which must not happen to a name that was mistyped. */
static bool lock_existing(const Execution *execution, const char *file, GError **error)
{
    g_autofree char *path = path_join(execution->outputs->directory, file);
    if (!file_exists(path))
        return fail(error, ENOENT, "there is no %s; begin a run with `targetgen execute SPEC`",
                    workspace_short_path(execution->ws, path));
    return outputs_lock(execution->outputs, error);
}

Execution *execution_read(const Workspace *ws, Outputs *outputs, GError **error)
{
    g_autoptr(Execution) execution = execution_new(ws, outputs);
    if (!lock_existing(execution, EXECUTION_STATE, error) || !read_progress(execution, error))
        return NULL;
    return g_steal_pointer(&execution);
}

static bool is_whole_task(const Json *task)
{
    FOR_EACH_WORD (key, WORDS("id", "prompt", "repo_root", "credential_requirements"))
        if (!json_get_text(task, key))
            return false;
    return text_is_name(json_get_text(task, "id")); /* since it becomes a file's name */
}

static bool is_whole_bundle(const Json *bundle)
{
    const Json *tasks = json_object_get(bundle, "tasks");
    for (size_t i = 0; i < json_array_size(tasks); i++)
        if (!is_whole_task(json_array_get(tasks, i)))
            return false;
    const char *target = json_get_text(bundle, "target");
    return json_array_size(tasks) && target && !strchr(target, '/');
}

static bool read_bundle(Execution *execution, GError **error)
{
    if (!lock_existing(execution, EXECUTION_BUNDLE, error) ||
        !outputs_read(execution->outputs, EXECUTION_BUNDLE, &execution->bundle, error))
        return false;
    if (!is_whole_bundle(execution->bundle))
        return fail(error, EINVAL,
                    "%s/" EXECUTION_BUNDLE
                    " is damaged; run `targetgen execute SPEC` to make it again",
                    execution->outputs->directory);
    return true;
}

/* A response is named by its task's number, which changes if an overlay is added or dropped. */
static bool check_responses(const Execution *execution, const List *old_order, const List *order,
                            GError **error)
{
    FOR_EACH (const char, id, old_order) {
        g_autofree char *path = execution_response_path(execution, id_index);
        const char *now = array_item(order, id_index);
        if (now && !streq(id, now) && file_exists(path))
            return fail(error, EEXIST,
                        "the tasks have changed: %s answers %s, but its number is now that of %s; "
                        "move it away, and put it back under the new number afterwards",
                        workspace_short_path(execution->ws, path), id, now);
    }
    return true;
}

/* Saving adds the files of the tasks that remain again, which cancels their removal. */
static void remove_task_files(const Execution *execution, const List *old_order)
{
    Outputs *outputs = execution->outputs;
    FOR_EACH (const char, id, old_order) {
        if (!text_is_name(id))
            continue;
        outputs_add(outputs, json_null(), 0, "briefs/%02u-%s.md", id_index + 1, id);
        outputs_add(outputs, json_null(), 0, "prompts/prompt_%03u.md", id_index + 1);
        outputs_add(outputs, json_null(), 0, "task_states/%s.json", id);
    }
}

/* Removes the requests of tasks that are gone, or all of them. */
static void remove_requests(const Execution *execution, bool all)
{
    g_autoptr(List) ids = execution_list_requests(execution);
    FOR_EACH (const char, id, ids) {
        const char *task = json_get_text(json_object_get(execution->requests, id), "task_id");
        if (all || !execution_task_state(execution, task)) {
            json_object_del(execution->requests, id);
            outputs_add(execution->outputs, json_null(), DURABLE, EXECUTION_REQUESTS "/%s.json",
                        id);
        }
    }
}

/* The state of the bundle's tasks, going on from `saved`, which may be NULL. The bundle and the
 * result share each task's object. */
static Json *make_state(const Json *bundle, const List *order, const Json *saved)
{
    g_autoptr(Json) tasks = json_object();
    FOR_EACH (const char, id, order) {
        Json *task = json_array_get(json_object_get(bundle, "tasks"), id_index);
        Json *state = rules_value("execution", "task_state", NULL);
        json_object_update_existing(state, json_object_get(json_object_get(saved, "tasks"), id));
        FOR_EACH_WORD (field, repeated_fields)
            json_object_set(state, field, json_object_get(task, field));
        json_object_set(task, "execution_state", state);
        json_object_set_new(tasks, id, state);
    }
    Json *whole = json_object();
    json_set_words(whole, "task_order", list_words(order));
    json_set_value(whole, "tasks", tasks);
    json_set_bool(whole, "live_mutation_enabled",
                  json_is_true(json_object_get(saved, "live_mutation_enabled")));
    return whole;
}

Execution *execution_open(const Workspace *ws, Outputs *outputs, Json *bundle, bool reset,
                          GError **error)
{
    g_autoptr(Execution) execution = execution_new(ws, outputs);
    execution->bundle = json_incref(bundle);
    execution->has_new_bundle = bundle != NULL;
    bool is_locked = bundle ? outputs_lock(outputs, error) : read_bundle(execution, error);
    if (!is_locked)
        return NULL;
    if (reset)
        read_progress(execution, NULL); /* a reset is also the way out of a damaged state */
    else if (!read_progress(execution, error))
        return NULL;
    g_autoptr(Json) saved = g_steal_pointer(&execution->state);
    g_autoptr(List) old_order = lookup_strings(saved, "task_order");
    g_autoptr(List) order = lookup_strings(execution->bundle, "tasks.id");
    if (!check_responses(execution, old_order, order, error))
        return NULL;
    execution->state = make_state(execution->bundle, order, reset ? NULL : saved);
    remove_requests(execution, reset);
    if (bundle)
        remove_task_files(execution, old_order);
    return g_steal_pointer(&execution);
}
