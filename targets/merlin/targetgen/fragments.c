#include "targets/merlin/targetgen/fragments.h"

#include "core/base/text.h"
#include "targets/merlin/targetgen/template.h"

#define FRAGMENT_SIZE_LIMIT (64 << 10) /* bytes, both as written and as filled in */
#define MOST_FRAGMENTS 100             /* in a directory */
#define STYLES "post_global_plugin", "structured_text_isa", "runtime_hal", "llvm_ukernel"

/* Each key after `merge` is a key of `selectors` in rules/fragment.yaml. */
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
    if (!text)
        return NULL;
    if (!g_utf8_validate_len(text->str, text->len, NULL)) {
        fail(error, EINVAL, "%s is not UTF-8 text; save it as that", name);
        return NULL;
    }
    g_string_replace(text, BOM, "", 0);
    g_string_replace(text, "\r\n", "\n", 0);
    g_strdelimit(text->str, "\r", '\n');
    return g_steal_pointer(&text);
}

/* Blanks at the end of the line do not count. */
static bool line_is(const char *line, const char *text)
{
    if (!g_str_has_prefix(line, text))
        return false;
    const char *rest = line + strlen(text);
    rest += strspn(rest, " \t");
    return !*rest || *rest == '\n';
}

static const char *next_line(const char *line, int *number)
{
    ++*number;
    const char *end = strchrnul(line, '\n');
    return *end ? end + 1 : end;
}

/* The second line of dashes, and its number; NULL unless the text begins with the first. */
static const char *find_end_of_front_matter(const char *line, int *number)
{
    *number = 1;
    while (*line && line_is(line, ""))
        line = next_line(line, number);
    if (!line_is(line, "---"))
        return NULL;
    do
        line = next_line(line, number);
    while (*line && !line_is(line, "---"));
    return *line ? line : NULL;
}

static Template body_of(const Json *fragment)
{
    return (Template){.file = json_get_text(fragment, "source"),
                      .line = (int)json_get_int(fragment, "line"),
                      .text = json_get_text(fragment, "body"),
                      .limit = FRAGMENT_SIZE_LIMIT};
}

static Json *read_fragment(const char *path, const char *name, Problems *problems, GError **error)
{
    g_autoptr(GString) text = read_text(path, name, error);
    if (!text)
        return NULL;
    int line = 0;
    const char *dashes = find_end_of_front_matter(text->str, &line);
    if (!dashes) {
        fail(error, EINVAL, "%s:1: expected YAML front matter between two lines of ---", name);
        return NULL;
    }
    g_autoptr(YamlDoc) doc = spec_parse(name, text->str, (size_t)(dashes - text->str), error);
    if (!doc)
        return NULL;
    g_autoptr(Json) fragment = schema_read(front_fields, doc->root, problems);
    /* A bad section has been reported, but the body is still to be checked. */
    if (!json_get_text(fragment, "section"))
        json_set_text(fragment, "section", "");
    if (!json_get_text(fragment, "merge"))
        json_set_text(fragment, "merge", "append");
    json_set_text(fragment, "source", name);
    json_set_int(fragment, "line", line);
    json_set_text(fragment, "body", strchrnul(dashes, '\n'));
    Template body = body_of(fragment);
    return template_check(&body, NULL, error) ? g_steal_pointer(&fragment) : NULL;
}

static int compare_bytes(const void *a, const void *b)
{
    return strcmp(*(Words)a, *(Words)b);
}

/* In Merlin's order, in which 10 comes before 2. */
static List *list_markdown(const char *directory)
{
    g_autoptr(List) names = directory_list(directory, "");
    List *paths = list_new();
    FOR_EACH (const char, name, names)
        if (g_str_has_suffix(name, ".md"))
            g_ptr_array_add(paths, path_join(directory, name));
    g_ptr_array_sort(paths, compare_bytes);
    return paths;
}

static void load_directory(const Workspace *ws, Spec *spec, const char *directory,
                           const char *scope, Json *fragments)
{
    g_autoptr(List) paths = list_markdown(directory);
    g_autoptr(GError) cause = NULL;
    for (guint i = 0; i < MIN(paths->len, MOST_FRAGMENTS); i++) {
        const char *path = paths->pdata[i];
        list_add(spec->files, path);
        Json *fragment =
            read_fragment(path, workspace_short_path(ws, path), &spec->problems, &cause);
        if (!fragment) {
            problems_take(&spec->problems, &cause);
            continue;
        }
        json_set_text(fragment, "scope", scope);
        json_array_append_new(fragments, fragment);
    }
    if (paths->len > MOST_FRAGMENTS) {
        fail(&cause, E2BIG, "%s has more than the limit of %d fragments", directory,
             MOST_FRAGMENTS);
        problems_take(&spec->problems, &cause);
    }
}

Json *fragments_load(const Workspace *ws, Spec *spec)
{
    Json *fragments = json_array();
    g_autofree char *of_target = path_join(spec->directory, "prompts/target");
    load_directory(ws, spec, of_target, "target", fragments);
    const char *overlay = spec_deployment(spec, "name");
    if (overlay) {
        g_autofree char *of_overlay = path_join(spec->directory, "prompts/overlays", overlay);
        g_autofree char *scope = g_strconcat("overlay:", overlay, NULL);
        load_directory(ws, spec, of_overlay, scope, fragments);
    }
    return fragments;
}

static bool has_any_of(const List *wanted, const Json *values)
{
    for (size_t i = 0; i < json_array_size(values); i++)
        if (list_has(wanted, json_string_value(json_array_get(values, i))))
            return true;
    return false;
}

static bool applies(const Json *fragment, Json *selectors)
{
    const char *key = NULL;
    Json *values = NULL;
    json_object_foreach (selectors, key, values) {
        g_autoptr(List) wanted = json_to_list(json_object_get(fragment, key));
        if (wanted->len && !has_any_of(wanted, values))
            return false;
    }
    return true;
}

Json *fragments_fill(Json *all, Json *selectors, const Json *names, Problems *problems)
{
    Json *used = json_array();
    for (size_t i = 0; i < json_array_size(all); i++) {
        Json *fragment = json_array_get(all, i);
        if (!applies(fragment, selectors))
            continue;
        Template body = body_of(fragment);
        g_autoptr(GString) text = g_string_new(NULL);
        g_autoptr(GError) cause = NULL;
        if (!template_render(&body, names, text, &cause)) {
            problems_take(problems, &cause);
            json_array_remove(all, i--);
        } else if (*g_strstrip(text->str)) {
            json_set_text(fragment, "text", text->str);
            json_array_append(used, fragment);
        }
    }
    return used;
}
