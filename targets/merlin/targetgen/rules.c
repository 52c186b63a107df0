#include "targets/merlin/targetgen/rules.h"

#include "core/base/embedded.h"
#include "core/base/text.h"
#include "core/base/yaml_edit.h"
#include "targets/merlin/targetgen/filters.h"
#include "targets/merlin/targetgen/lookup.h"
#include "targets/merlin/targetgen/notation.h"
#include "targets/merlin/targetgen/template.h"

static Json *expand(const Yaml *rule, const Json *scope);

/* The rules are part of the program, and the schema has vouched for what they read of a spec, so
 * no user can cause or mend an error in one. */
static void abort_on(const GError *error)
{
    if (error)
        g_error("%s", error->message);
}

static Json *value_at(const Yaml *rule, const char *path, const Json *scope)
{
    GError *error = NULL;
    Json *value = lookup_declared(scope, path, &error);
    g_prefix_error(&error, "%s:%d: %s: ", rule->file, rule->line, path);
    abort_on(error);
    return value;
}

static bool is_true(const Json *value)
{
    return json_is_true(value) || json_string_length(value) || json_array_size(value) ||
           json_object_size(value);
}

static bool is_or_holds(const Json *value, const List *words)
{
    for (size_t i = 0; i < json_array_size(value); i++)
        if (is_or_holds(json_array_get(value, i), words))
            return true;
    return json_is_string(value) && list_has(words, json_string_value(value));
}

static bool passes(const Test *test, const Json *value)
{
    if (test->kind == TEST_IS)
        return is_or_holds(value, test->words);
    if (test->kind == TEST_BEGINS)
        return json_is_string(value) &&
               g_str_has_prefix(json_string_value(value), test->words->pdata[0]);
    return is_true(value);
}

static bool holds(const Yaml *condition, const Json *scope)
{
    GError *error = NULL;
    g_autoptr(GPtrArray) tests = notation_read_tests(condition, &error);
    abort_on(error);
    FOR_EACH (const Test, test, tests) {
        g_autoptr(Json) value = value_at(condition, test->path, scope);
        if (passes(test, value))
            return true;
    }
    return false;
}

static Json *expand_text(const Template *template, const Json *scope)
{
    GError *error = NULL;
    Json *value = template_value(template, scope, &error);
    abort_on(error);
    return value;
}

static bool is_template(const Yaml *rule)
{
    return rule->kind == YAML_STRING && strstr(rule->text, "{{");
}

static Json *expand_scalar(const Yaml *rule, const Json *scope)
{
    if (!is_template(rule))
        return yaml_to_json(rule);
    Template template = {.file = rule->file, .line = rule->line, .text = rule->text};
    return expand_text(&template, scope);
}

static Json *expand_file(const char *name, const Json *scope)
{
    g_autofree char *path = g_strconcat(TEMPLATES_DIRECTORY "/", name, ".in", NULL);
    Template template = {.file = path, .line = 1, .text = embedded_text(path)};
    return expand_text(&template, scope);
}

static void add_entry(Json *map, const Yaml *key, const Yaml *rule, const Json *scope)
{
    g_autoptr(Json) filled = is_template(key) ? expand_scalar(key, scope) : NULL;
    const char *name = filled ? json_string_value(filled) : key->text;
    Json *value = expand(rule, scope);
    if (value)
        json_object_set_new_nocheck(map, name, value);
}

static Json *expand_body(const Yaml *rule, const Keywords *keywords, const Json *scope)
{
    if (keywords->then)
        return expand(keywords->then, scope);
    Json *map = json_object();
    FOR_EACH (const Yaml, key, rule->keys)
        if (!notation_is_keyword(key->text))
            add_entry(map, key, rule->items->pdata[key_index], scope);
    return map;
}

static Json *describe_loop(const Json *items, size_t index)
{
    Json *loop = json_object();
    json_object_set_new(loop, "index", json_integer((json_int_t)index + 1));
    json_object_set(loop, "previous", index ? json_array_get(items, index - 1) : json_null());
    return loop;
}

static Json *expand_loop(const Yaml *rule, const Keywords *keywords, const Json *scope)
{
    g_autofree char *name = NULL;
    g_autofree char *path = NULL;
    GError *error = NULL;
    notation_read_loop(keywords->loop, &name, &path, &error);
    abort_on(error);
    g_autoptr(Json) items = value_at(keywords->loop, path, scope);
    g_autoptr(Json) inner = json_copy((Json *)scope);
    Json *results = json_array();
    for (size_t i = 0; i < json_array_size(items); i++) {
        json_object_set(inner, name, json_array_get(items, i));
        json_object_set_new(inner, "loop", describe_loop(items, i));
        g_autoptr(Json) result = expand_body(rule, keywords, inner);
        json_splice(results, result);
    }
    return results;
}

static Json *expand_map(const Yaml *rule, const Json *scope)
{
    Keywords keywords;
    GError *error = NULL;
    notation_read_keywords(rule, &keywords, &error);
    abort_on(error);
    if (keywords.template)
        return expand_file(keywords.template->text, scope);
    if (keywords.loop)
        return expand_loop(rule, &keywords, scope);
    if (keywords.condition && !holds(keywords.condition, scope))
        return expand(keywords.otherwise, scope);
    return expand_body(rule, &keywords, scope);
}

static Json *expand_list(const Yaml *rule, const Json *scope)
{
    Json *list = json_array();
    FOR_EACH (const Yaml, item, rule->items) {
        g_autoptr(Json) value = expand(item, scope);
        json_splice(list, value);
    }
    return list;
}

static Json *expand(const Yaml *rule, const Json *scope)
{
    if (!rule)
        return NULL;
    if (rule->kind == YAML_MAP)
        return expand_map(rule, scope);
    if (rule->kind == YAML_LIST)
        return expand_list(rule, scope);
    return expand_scalar(rule, scope);
}

static YamlDoc *load(const char *file)
{
    g_autofree char *path = g_strconcat(RULES_DIRECTORY "/", file, ".yaml", NULL);
    g_autoptr(GString) text = g_string_new(embedded_text(path));
    GError *error = NULL;
    YamlDoc *doc = yaml_parse_once(path, text, &error);
    abort_on(error);
    return doc;
}

void rules_apply(const char *file, Json *scope)
{
    g_autoptr(YamlDoc) doc = load(file);
    FOR_EACH (const Yaml, key, doc->root->keys) {
        Json *value = expand(doc->root->items->pdata[key_index], scope);
        json_object_set_new(scope, key->text, value ? value : json_null());
    }
}

Json *rules_value(const char *file, const char *key, const Json *scope)
{
    g_autoptr(YamlDoc) doc = load(file);
    return expand(yaml_find(doc->root, key), scope);
}

/* A list repeats its key, and null leaves it out. */
static void report_value(GString *out, const char *key, Json *value)
{
    if (json_is_null(value))
        return;
    g_autoptr(Json) items = json_array();
    json_splice(items, value);
    for (size_t i = 0; i < json_array_size(items); i++) {
        g_autoptr(GString) text = g_string_new(NULL);
        value_show(text, json_array_get(items, i));
        text_pair(out, key, text->str);
    }
}

void rules_report(GString *out, const char *report, const Json *scope)
{
    g_autoptr(Json) pairs = rules_value("reports", report, scope);
    const char *key = NULL;
    Json *value = NULL;
    json_object_foreach (pairs, key, value)
        report_value(out, key, value);
}
