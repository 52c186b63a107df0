#include "targets/merlin/targetgen/bundle.h"

#include "core/base/text.h"
#include "targets/merlin/targetgen/rules.h"
#include "targets/merlin/targetgen/template.h"

#define AGENTS "projects/mlirAgent/configs/agents"
#define DEFAULT_AGENT "codex"
#define STYLES "post_global_plugin", "structured_text_isa", "runtime_hal", "llvm_ukernel"

/* Each filter is a key of `selectors` in rules/fragment.yaml. */
static const Field front_fields[] = {
    {"section", FIELD_STRING,
     .choices = WORDS("system", "goal", "target_facts", "implementation_focus", "evidence",
                      "write_scope", "acceptance", "response_contract")},
    {"merge", FIELD_STRING, NULLABLE, WORDS("append", "prepend", "replace")},
    {"families", FIELD_STRING_OR_LIST, NULLABLE, WORDS("shared", STYLES)},
    {"phases", FIELD_STRING_OR_LIST, NULLABLE,
     WORDS("planning", "deployment", "compiler", "runtime", "verification")},
    {"task_ids", FIELD_STRING_OR_LIST, NULLABLE},
    {"targets", FIELD_STRING_OR_LIST, NULLABLE},
    {"deployment_profiles", FIELD_STRING_OR_LIST, NULLABLE},
    {"integration_styles", FIELD_STRING_OR_LIST, NULLABLE, WORDS(STYLES)},
    {"prompt_backends", FIELD_STRING_OR_LIST, NULLABLE},
    {"tool_profiles", FIELD_STRING_OR_LIST, NULLABLE},
    {0},
};

static GString *read_text(const char *path, const char *name, GError **error)
{
    g_autoptr(GString) text = file_read(path, FRAGMENT_SIZE_LIMIT, error);
    if (!text || !(g_utf8_validate_len(text->str, text->len, NULL) ||
                   fail(error, EINVAL, "%s is not UTF-8 text; save it as that", name)))
        return NULL;
    g_string_replace(text, BOM, "", 0);
    g_string_replace(text, "\r\n", "\n", 0);
    g_strdelimit(text->str, "\r", '\n');
    return g_steal_pointer(&text);
}

static bool line_is(const char *line, const char *text)
{
    size_t length = strlen(text);
    return !strncmp(line, text, length) &&
           strchr("\n", line[length + strspn(line + length, " \t")]);
}

/* The second line of dashes, and its number; NULL unless the text begins with the first. */
static const char *find_fence(const char *text, int *line)
{
    bool opened = false;
    for (*line = 1; *text; text += *text != '\0', ++*line) {
        if (opened && line_is(text, "---"))
            return text;
        if (!opened && !line_is(text, "") && !(opened = line_is(text, "---")))
            return NULL;
        text = strchrnul(text, '\n');
    }
    return NULL;
}

static bool render(const Json *fragment, const Json *names, GString *out, GError **error)
{
    Template body = {json_get_text(fragment, "source"), (int)json_get_int(fragment, "line"),
                     json_get_text(fragment, "body"), FRAGMENT_SIZE_LIMIT};
    return names ? template_render(&body, names, out, error) : template_check(&body, NULL, error);
}

/* Its front matter, with `source`, `body` and the `line` where that begins. */
static Json *read_fragment(const char *path, const char *name, Problems *problems, GError **error)
{
    int line = 0;
    g_autoptr(GString) text = read_text(path, name, error);
    const char *fence = text ? find_fence(text->str, &line) : NULL;
    if (text && !fence)
        fail(error, EINVAL, "%s:1: expected YAML front matter between two lines of ---", name);
    g_autoptr(YamlDoc) doc =
        fence ? spec_parse(name, text->str, (size_t)(fence - text->str), error) : NULL;
    if (!doc)
        return NULL;
    g_autoptr(Json) fragment = schema_read(front_fields, doc->root, problems);
    if (!json_get_text(fragment, "section"))
        json_set_text(fragment, "section", ""); /* reported; its body is still checked */
    json_object_update_new(fragment, json_pack("{so si ss}", "source", json_text(name), "line",
                                               line, "body", strchrnul(fence, '\n')));
    if (!json_get_text(fragment, "merge"))
        json_set_text(fragment, "merge", "append");
    return render(fragment, NULL, g_string_truncate(text, 0), error) ? g_steal_pointer(&fragment)
                                                                     : NULL;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(Words)a, *(Words)b);
}

static void add_fragments(const Workspace *ws, Spec *spec, const char *overlay, Json *fragments)
{
    g_autofree char *directory =
        path_join(spec->directory, "prompts", overlay ? "overlays" : "target", overlay);
    g_autofree char *scope = g_strconcat(overlay ? "overlay:" : "target", overlay, NULL);
    g_autoptr(List) names = directory_list(directory, "");
    g_autoptr(GError) cause = NULL;
    int count = 0;
    g_ptr_array_sort(names, compare_names); /* by bytes, as Merlin does: 10 comes before 2 */
    FOR_EACH (const char, name, names) {
        if (!g_str_has_suffix(name, ".md") || ++count > MOST_FRAGMENTS)
            continue;
        g_autofree char *path = path_join(directory, name);
        list_add(spec->files, path);
        Json *fragment =
            read_fragment(path, workspace_short_path(ws, path), &spec->problems, &cause);
        if (!fragment)
            problems_take(&spec->problems, &cause);
        json_set_text(fragment, "scope", scope);
        json_array_append_new(fragments, fragment);
    }
    if (count > MOST_FRAGMENTS) {
        fail(&cause, E2BIG, "%s has more than the limit of %d fragments", directory,
             MOST_FRAGMENTS);
        problems_take(&spec->problems, &cause);
    }
}

static Json *load_fragments(const Workspace *ws, Spec *spec)
{
    Json *fragments = json_array();
    const char *overlay = json_get_text(json_object_get(spec->scope, "deployment"), "name");
    add_fragments(ws, spec, NULL, fragments);
    if (overlay)
        add_fragments(ws, spec, overlay, fragments);
    return fragments;
}

static bool applies(const Json *fragment, Json *selectors)
{
    const char *key = NULL;
    Json *values = NULL;
    json_object_foreach (selectors, key, values) {
        g_autoptr(List) wanted = json_to_list(json_object_get(fragment, key));
        bool overlaps = !wanted->len;
        for (size_t i = 0; i < json_array_size(values); i++)
            overlaps |= list_has(wanted, json_string_value(json_array_get(values, i)));
        if (!overlaps)
            return false;
    }
    return true;
}

/* The task's scope, whose `fragments` are those that apply, each with its `text`. One that fails is
 * dropped from `all`, so that it is reported once. */
static Json *fill_fragments(Spec *spec, Json *task, Json *all)
{
    Json *scope = json_copy(spec->scope), *used = json_array();
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(GError) cause = NULL;
    json_object_set(scope, "task", task);
    json_object_set_new(scope, "fragments", used);
    rules_apply("fragment", scope);
    Json *names = json_object_get(scope, "names");
    json_object_update(names, json_object_get(scope, "capabilities"));
    for (size_t i = 0; i < json_array_size(all); i++) {
        Json *fragment = json_array_get(all, i);
        if (!applies(fragment, json_object_get(scope, "selectors")))
            continue;
        if (!render(fragment, names, g_string_truncate(text, 0), &cause)) {
            problems_take(&spec->problems, &cause);
            json_array_remove(all, i--);
        } else if (*g_strstrip(text->str)) {
            json_set_text(fragment, "text", text->str);
            json_array_append(used, fragment);
        }
    }
    return scope;
}

static void merge(Json *list, const Json *fragment, const char *key)
{
    const char *mode = json_get_text(fragment, "merge");
    if (streq(mode, "replace"))
        json_array_clear(list);
    json_array_insert(list, streq(mode, "append") ? json_array_size(list) : 0,
                      json_object_get(fragment, key));
}

static Json *prompt_task(Spec *spec, Json *task, Json *fragments)
{
    g_autoptr(Json) scope = fill_fragments(spec, task, fragments);
    Json *section = NULL, *fragment = NULL, *prompted = json_copy(task);
    size_t i = 0, j = 0;
    rules_apply("prompt", scope);
    json_array_foreach (json_object_get(scope, "sections"), i, section) {
        json_array_foreach (json_object_get(scope, "fragments"), j, fragment) {
            if (streq(json_get_text(section, "name"), json_get_text(fragment, "section"))) {
                merge(json_object_get(section, "parts"), fragment, "text");
                merge(json_object_get(section, "sources"), fragment, "source");
            }
        }
    }
    rules_apply("packet", scope);
    json_object_update(prompted, json_object_get(scope, "additions"));
    return prompted;
}

static const Json *task_graph(Spec *spec, Prompting prompting)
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
    g_autoptr(Json) fragments = load_fragments(ws, spec);
    g_autoptr(Json) tasks = json_array();
    const Json *graph = task_graph(spec, prompting);
    for (size_t i = 0; i < json_array_size(graph); i++)
        json_array_append_new(tasks, prompt_task(spec, json_array_get(graph, i), fragments));
    if (!provider || !problems_check(&spec->problems, error))
        return NULL;
    return json_pack("{ss ss ss ss ss? so sO sO}", "target", spec_name(spec), "workflow",
                     "evidence_first_target_enablement", "mode", "agentic_contextual_edit",
                     "prompt_backend", prompting.backend, "agent", prompting.agent, "prompts_dir",
                     json_text(prompting.prompts), "provider_config", provider, "tasks", tasks);
}

bool bundle_check(const Workspace *ws, Spec *spec, GError **error)
{
    g_autoptr(Json) fragments = load_fragments(ws, spec);
    const Json *graph =
        json_array_size(fragments) ? task_graph(spec, (Prompting){"manualllm"}) : NULL;
    for (size_t i = 0; i < json_array_size(graph); i++)
        json_decref(fill_fragments(spec, json_array_get(graph, i), fragments));
    return problems_check(&spec->problems, error);
}
