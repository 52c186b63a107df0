#include "targets/merlin/targetgen/execution.h"

#include "core/base/text.h"
#include "targets/merlin/targetgen/lookup.h"
#include "targets/merlin/targetgen/rules.h"

#define BUNDLE "execution_bundle.json"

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
    g_autofree char *state = path_join(outputs->directory, EXECUTION_STATE);
    outputs_add_source(outputs, state); /* which has parts of the spec and of the responses */
    return g_memdup2(&(Execution){ws, outputs, .requests = json_object()}, sizeof(Execution));
}

void execution_free(Execution *execution)
{
    json_decref(execution->bundle);
    json_decref(execution->state);
    json_decref(execution->requests);
    g_free(execution);
}

void execution_stamp(Json *object)
{
    g_autofree char *now = text_time(g_get_real_time());
    json_set_text(object, "updated_at", now);
}

Json *execution_task_state(const Execution *execution, const char *id)
{
    return json_object_get(json_object_get(execution->state, "tasks"), id);
}

/* A directory that was copied or moved still names the prompts of its first place. */
static char *prompts_directory(const Execution *execution)
{
    const char *named = json_get_text(execution->bundle, "prompts_dir");
    g_autofree char *usual = path_join("/", json_get_text(execution->bundle, "target"), "prompts");
    return named && named[0] == '/' && (execution->is_new || !g_str_has_suffix(named, usual))
               ? g_strdup(named)
               : path_join(execution->outputs->directory, "prompts");
}

/* Merlin's `execute` uses the directory's own prompts/, whatever its bundle says. */
char *execution_packet(const Execution *execution, size_t index, bool response)
{
    g_autofree char *directory = prompts_directory(execution);
    g_autofree char *name =
        g_strdup_printf("prompt_%03zu%s.md", index + 1, response ? ".response" : "");
    g_autofree char *own = path_join(execution->outputs->directory, "prompts", name);
    return response && file_exists(own) ? g_steal_pointer(&own) : path_join(directory, name);
}

static List *list_requests(const Execution *execution)
{
    g_autofree char *directory = path_join(execution->outputs->directory, EXECUTION_REQUESTS);
    return directory_list(directory, ".json");
}

static bool read_requests(Execution *execution, GError **error)
{
    g_autoptr(List) ids = list_requests(execution);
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
    return (outputs_read(execution->outputs, EXECUTION_STATE, &execution->state, &cause) &&
            read_requests(execution, &cause)) ||
           fail(error, cause->code, "%s; mend it, or begin again with `execute --reset`",
                cause->message);
}

/* Without making a directory that was only mistyped. */
static bool lock_existing(const Execution *execution, const char *file, GError **error)
{
    g_autofree char *path = path_join(execution->outputs->directory, file);
    return file_exists(path)
               ? outputs_lock(execution->outputs, error)
               : fail(error, ENOENT, "there is no %s; begin a run with `targetgen execute SPEC`",
                      workspace_short_path(execution->ws, path));
}

Execution *execution_read(const Workspace *ws, Outputs *outputs, GError **error)
{
    g_autoptr(Execution) execution = execution_new(ws, outputs);
    return lock_existing(execution, EXECUTION_STATE, error) && read_progress(execution, error)
               ? g_steal_pointer(&execution)
               : NULL;
}

/* Ids become file names. */
static bool is_whole(const Json *bundle)
{
    const Json *tasks = json_object_get(bundle, "tasks");
    const char *target = json_get_text(bundle, "target");
    bool whole = json_array_size(tasks) && target && !strchr(target, '/');
    for (size_t i = 0; i < json_array_size(tasks); i++) {
        const Json *task = json_array_get(tasks, i);
        FOR_EACH_WORD (key, WORDS("id", "prompt", "repo_root", "credential_requirements"))
            whole = whole && json_get_text(task, key);
        whole = whole && text_is_name(json_get_text(task, "id"));
    }
    return whole;
}

static bool read_bundle(Execution *execution, GError **error)
{
    return lock_existing(execution, BUNDLE, error) &&
           outputs_read(execution->outputs, BUNDLE, &execution->bundle, error) &&
           (is_whole(execution->bundle) ||
            fail(error, EINVAL,
                 "%s/" BUNDLE " is damaged; run `targetgen execute SPEC` to make it again",
                 execution->outputs->directory));
}

/* A response is named by its task's place, which adding or dropping an overlay moves. */
static bool check_responses(const Execution *execution, const List *before, const List *order,
                            GError **error)
{
    FOR_EACH (const char, id, before) {
        g_autofree char *path = execution_packet(execution, id_index, true);
        const char *now = array_item(order, id_index);
        if (now && !streq(id, now) && file_exists(path))
            return fail(error, EEXIST,
                        "the tasks have changed: %s answers %s, but its number is now that of %s; "
                        "move it away, and put it back under the new number afterwards",
                        workspace_short_path(execution->ws, path), id, now);
    }
    return true;
}

/* What execution_save() still needs, it adds again. */
static void drop_files(const Execution *execution, const List *before)
{
    Outputs *outputs = execution->outputs;
    FOR_EACH (const char, id, before) {
        if (!text_is_name(id))
            continue;
        outputs_add(outputs, json_null(), 0, "briefs/%02u-%s.md", id_index + 1, id);
        outputs_add(outputs, json_null(), 0, "prompts/prompt_%03u.md", id_index + 1);
        outputs_add(outputs, json_null(), 0, "task_states/%s.json", id);
    }
}

static void drop_requests(const Execution *execution, bool all)
{
    g_autoptr(List) ids = list_requests(execution);
    FOR_EACH (const char, id, ids) {
        const char *task = json_get_text(json_object_get(execution->requests, id), "task_id");
        if (all || !execution_task_state(execution, task)) {
            json_object_del(execution->requests, id);
            outputs_add(execution->outputs, json_null(), DURABLE, EXECUTION_REQUESTS "/%s.json",
                        id);
        }
    }
}

/* The bundle and the state share each task's object. */
static Json *merge_progress(const Json *bundle, const List *order, const Json *saved)
{
    Json *states = json_object();
    FOR_EACH (const char, id, order) {
        Json *task = json_array_get(json_object_get(bundle, "tasks"), id_index);
        Json *state = rules_value("execution", "task_state", NULL);
        json_object_update_existing(state, json_object_get(json_object_get(saved, "tasks"), id));
        FOR_EACH_WORD (field, repeated_fields)
            json_object_set(state, field, json_object_get(task, field));
        json_object_set(task, "execution_state", state);
        json_object_set_new(states, id, state);
    }
    return json_pack("{so so sb}", "task_order", json_from_words(list_words(order)), "tasks",
                     states, "live_mutation_enabled",
                     json_is_true(json_object_get(saved, "live_mutation_enabled")));
}

Execution *execution_open(const Workspace *ws, Outputs *outputs, Json *bundle, bool reset,
                          GError **error)
{
    g_autoptr(Execution) execution = execution_new(ws, outputs);
    execution->bundle = json_incref(bundle);
    execution->is_new = bundle != NULL;
    if (!(bundle ? outputs_lock(outputs, error) : read_bundle(execution, error)) ||
        (!read_progress(execution, reset ? NULL : error) && !reset))
        return NULL;
    g_autoptr(Json) saved = g_steal_pointer(&execution->state);
    g_autoptr(List) before = lookup_strings(saved, "task_order");
    g_autoptr(List) order = lookup_strings(execution->bundle, "tasks.id");
    if (!check_responses(execution, before, order, error))
        return NULL;
    execution->state = merge_progress(execution->bundle, order, reset ? NULL : saved);
    drop_requests(execution, reset);
    if (bundle)
        drop_files(execution, before);
    return g_steal_pointer(&execution);
}

/* The id of the first task that is not completed, or NULL. */
static const char *first_unfinished(const Execution *execution)
{
    const Json *order = json_object_get(execution->state, "task_order");
    for (size_t i = 0; i < json_array_size(order); i++) {
        const char *id = json_string_value(json_array_get(order, i));
        if (!streq(json_get_text(execution_task_state(execution, id), "status"), "completed"))
            return id;
    }
    return NULL;
}

static void derive_state(Execution *execution)
{
    const char *id = first_unfinished(execution);
    const Json *task = execution_task_state(execution, id);
    const char *stage = json_get_text(task, "current_stage");
    FOR_EACH_WORD (key, WORDS("target", "workflow", "prompt_backend"))
        json_set_text(execution->state, key, json_get_text(execution->bundle, key));
    json_set_text(execution->state, "current_task", stage ? id : NULL);
    json_set_text(execution->state, "current_stage", stage);
    json_set_text(execution->state, "open_question_id", json_get_text(task, "open_question_id"));
}

/* A saved bundle's prompts are only made up where they are missing, and only in its directory. */
static void save_prompt(const Execution *execution, Json *task, size_t index)
{
    bool wanted = !streq(json_get_text(execution->bundle, "prompt_backend"), "none");
    g_autofree char *named = execution_packet(execution, index, false);
    g_autofree char *path = g_canonicalize_filename(named, NULL);
    g_autofree char *response = execution_packet(execution, index, true);
    json_set_text(task, "prompt_packet", wanted ? strrchr(path, '/') + 1 : NULL);
    json_set_text(task, "response_packet", wanted ? strrchr(response, '/') + 1 : NULL);
    if (wanted && (execution->is_new ||
                   (path_below(path, execution->outputs->directory) && !file_exists(path))))
        outputs_add(execution->outputs, json_object_get(task, "prompt"), 0, "%s", path);
}

static void save_task(const Execution *execution, Json *task, size_t index)
{
    const char *id = json_get_text(task, "id");
    g_autoptr(Json) scope = json_pack("{sO}", "task", task);
    g_autoptr(Json) brief = execution->is_new ? rules_value("execution", "brief", scope) : NULL;
    if (brief)
        outputs_add(execution->outputs, brief, 0, "briefs/%02zu-%s.md", index + 1, id);
    save_prompt(execution, task, index);
    outputs_add(execution->outputs, json_object_get(task, "execution_state"), 0,
                "task_states/%s.json", id);
}

static void save_request(const Execution *execution, const Json *request)
{
    outputs_add(execution->outputs, request, DURABLE, EXECUTION_REQUESTS "/%s.json",
                json_get_text(request, "id"));
}

/* The state goes last: whoever sees it change finds the rest in place. */
void execution_save(Execution *execution)
{
    Json *provider = json_object_get(execution->bundle, "provider_config"), *item = NULL;
    const char *id = NULL;
    size_t index = 0;
    derive_state(execution);
    json_array_foreach (json_object_get(execution->bundle, "tasks"), index, item)
        save_task(execution, item, index);
    outputs_add(execution->outputs, json_object_size(provider) ? provider : json_null(), 0,
                "provider_backend.json");
    outputs_add(execution->outputs, execution->bundle, DURABLE, BUNDLE);
    json_object_foreach (execution->requests, id, item)
        save_request(execution, item);
    outputs_add(execution->outputs, execution->state, DURABLE, EXECUTION_STATE);
}

/* What the first unfinished task waits for or is blocked by; or NULL. */
static Json *current_request(const Execution *execution)
{
    const char *task = first_unfinished(execution);
    const char *stage = json_get_text(execution_task_state(execution, task), "current_stage");
    g_autofree char *id = stage ? g_strconcat(task, "-", stage, NULL) : NULL;
    return json_object_get(execution->requests, id);
}

bool execution_answer(Execution *execution, const char *id, const char *choice, GError **error)
{
    Json *request = id ? json_object_get(execution->requests, id) : current_request(execution);
    g_autoptr(List) known =
        request ? lookup_strings(request, "options.id") : list_requests(execution);
    if (!request && id)
        return fail_unknown(error, "question", id, list_words(known));
    if (!request)
        return fail(error, EINVAL, "no question is open; `status` says what the run waits for");
    if (!list_has(known, choice))
        return fail_unknown(error, "choice", choice, list_words(known));
    json_set_text(request, "selected_option", choice);
    json_set_text(request, "status", "answered");
    execution_stamp(request);
    save_request(execution, request);
    return true;
}

/* People edit these files, so each field is made a string, or null. */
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
    Json *options = json_array(), *option = NULL;
    size_t index = 0;
    json_array_foreach (json_object_get(request, "options"), index, option)
        json_array_append_new(options, texts_of(option, WORDS("id", "description")));
    json_object_set_new(texts, "options", options);
    return texts;
}

static Json *describe_task(const Execution *execution, const char *id)
{
    const Json *state = execution_task_state(execution, id), *logs = json_object_get(state, "logs");
    Json *texts = texts_of(state, WORDS("status", "current_stage", "execution_adapter"));
    json_set_text(texts, "id", id);
    json_set_text(texts, "note",
                  json_string_value(json_array_get(logs, json_array_size(logs) - 1)));
    return texts;
}

void execution_report(const Execution *execution, const char *report, GString *out)
{
    g_autoptr(Json) scope =
        texts_of(execution->state, WORDS("target", "workflow", "prompt_backend", "current_task",
                                         "current_stage", "open_question_id"));
    g_autoptr(List) order = lookup_strings(execution->state, "task_order");
    Json *tasks = json_array(), *requests = json_array(), *request = NULL;
    const char *key = NULL, *current = first_unfinished(execution);
    FOR_EACH (const char, id, order)
        json_array_append_new(tasks, describe_task(execution, id));
    json_object_foreach (execution->requests, key, request)
        json_array_append_new(requests, describe_request(request));
    json_object_update_new(scope,
                           json_pack("{so so so so}", "tasks", tasks, "requests", requests, "task",
                                     current ? describe_task(execution, current) : json_null(),
                                     "request", describe_request(current_request(execution))));
    json_set_text(scope, "directory",
                  workspace_short_path(execution->ws, execution->outputs->directory));
    rules_report(out, report, scope);
}
