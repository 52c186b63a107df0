#include "targets/merlin/targetgen/bundle.h"

#include "targets/merlin/targetgen/fragments.h"
#include "targets/merlin/targetgen/rules.h"

#define AGENTS "projects/mlirAgent/configs/agents"
#define DEFAULT_AGENT "codex"

/* The spec's scope, with the `task` and the `fragments` that apply to it. */
static Json *scope_of_task(Spec *spec, Json *task, Json *fragments)
{
    Json *scope = json_copy(spec->scope);
    json_object_set(scope, "task", task);
    rules_apply("fragment", scope);
    Json *names = json_object_get(scope, "names");
    json_object_update(names, json_object_get(scope, "capabilities"));
    Json *selectors = json_object_get(scope, "selectors");
    json_object_set_new(scope, "fragments",
                        fragments_fill(fragments, selectors, names, &spec->problems));
    return scope;
}

static void merge_item(Json *list, Json *item, const char *mode)
{
    if (streq(mode, "replace"))
        json_array_clear(list);
    if (streq(mode, "append"))
        json_array_append(list, item);
    else
        json_array_insert(list, 0, item);
}

static void merge_fragments(const Json *section, const Json *fragments)
{
    size_t index = 0;
    Json *fragment = NULL;
    json_array_foreach (fragments, index, fragment) {
        if (!streq(json_get_text(section, "name"), json_get_text(fragment, "section")))
            continue;
        const char *mode = json_get_text(fragment, "merge");
        merge_item(json_object_get(section, "parts"), json_object_get(fragment, "text"), mode);
        merge_item(json_object_get(section, "sources"), json_object_get(fragment, "source"), mode);
    }
}

static Json *task_with_prompt(Spec *spec, Json *task, Json *fragments)
{
    g_autoptr(Json) scope = scope_of_task(spec, task, fragments);
    rules_apply("prompt", scope);
    size_t index = 0;
    Json *section = NULL;
    json_array_foreach (json_object_get(scope, "sections"), index, section)
        merge_fragments(section, json_object_get(scope, "fragments"));
    rules_apply("packet", scope);
    Json *prompted = json_copy(task);
    json_object_update(prompted, json_object_get(scope, "additions"));
    return prompted;
}

static const Json *make_task_graph(Spec *spec, Prompting prompting)
{
    json_set_text(spec->scope, "prompt_backend", prompting.backend);
    json_set_text(spec->scope, "agent", prompting.agent);
    rules_apply("tasks", spec->scope);
    rules_apply("capabilities", spec->scope);
    return json_object_get(spec->scope, "task_graph");
}

static Json *read_provider(const Workspace *ws, const char *agent, GError **error)
{
    g_autofree char *path = g_strconcat(ws->root, "/" AGENTS "/", agent, ".yaml", NULL);
    g_autoptr(YamlDoc) doc = spec_read(ws, path, error);
    if (!doc || !yaml_expect(doc->root, YAML_MAP, "an agent's settings", error))
        return NULL;
    Json *settings = doc->root->keys ? yaml_to_json(doc->root) : json_object();
    json_object_del(settings, "api_key");
    return settings;
}

Json *bundle_make(const Workspace *ws, Spec *spec, Prompting prompting, GError **error)
{
    bool has_provider = streq(prompting.backend, "provider");
    if (has_provider && !prompting.agent)
        prompting.agent = DEFAULT_AGENT;
    g_autoptr(Json) provider =
        has_provider ? read_provider(ws, prompting.agent, error) : json_object();
    if (!provider)
        return NULL;
    g_autoptr(Json) fragments = fragments_load(ws, spec);
    g_autoptr(Json) tasks = json_array();
    const Json *graph = make_task_graph(spec, prompting);
    for (size_t i = 0; i < json_array_size(graph); i++)
        json_array_append_new(tasks, task_with_prompt(spec, json_array_get(graph, i), fragments));
    if (!problems_check(&spec->problems, error))
        return NULL;
    Json *bundle = json_object();
    json_set_text(bundle, "target", spec_name(spec));
    json_set_text(bundle, "workflow", "evidence_first_target_enablement");
    json_set_text(bundle, "mode", "agentic_contextual_edit");
    json_set_text(bundle, "prompt_backend", prompting.backend);
    json_set_text(bundle, "agent", prompting.agent);
    json_set_text(bundle, "prompts_dir", prompting.prompts);
    json_set_value(bundle, "provider_config", provider);
    json_set_value(bundle, "tasks", tasks);
    return bundle;
}

bool bundle_check(const Workspace *ws, Spec *spec, GError **error)
{
    g_autoptr(Json) fragments = fragments_load(ws, spec);
    if (json_array_size(fragments)) {
        const Json *graph = make_task_graph(spec, (Prompting){.backend = "manualllm"});
        for (size_t i = 0; i < json_array_size(graph); i++)
            json_decref(scope_of_task(spec, json_array_get(graph, i), fragments));
    }
    return problems_check(&spec->problems, error);
}
