#include "targets/merlin/targetgen/rules.h"

#include "core/base/embedded.h"
#include "core/base/text.h"
#include "core/base/yaml_edit.h"
#include "targets/merlin/targetgen/template.h"

#define HERE "targets/merlin/targetgen/"

static Json *expand(const Yaml *rule, const Json *scope);

static bool is_true(const Json *value)
{
    return json_is_true(value) || json_string_length(value) || json_array_size(value) ||
           json_object_size(value);
}

static bool passes(char *test, const Json *scope)
{
    g_autoptr(Json) value = template_lookup(scope, strsep(&test, " "));
    const char *verb = strsep(&test, " "), *text = json_string_value(value);
    if (!verb)
        return is_true(value);
    if (streq(verb, "begins"))
        return text && g_str_has_prefix(text, test);
    g_autoptr(List) held = text ? list_of(WORDS(text)) : json_to_list(value);
    while (test)
        if (list_has(held, strsep(&test, " ")))
            return true;
    return false;
}

static bool holds(const char *condition, const Json *scope)
{
    g_auto(GStrv) tests = g_strsplit(condition, " or ", -1);
    for (char **test = tests; *test; test++)
        if (passes(*test, scope))
            return true;
    return false;
}

/* The schema has vouched for all that our own templates use, so a failure is a bug. */
static Json *expand_text(const Template *template, const Json *scope)
{
    g_autoptr(GError) error = NULL;
    Json *value = template_value(template, scope, &error);
    if (!value)
        g_critical("%s", error->message);
    return value;
}

static bool is_template(const Yaml *rule)
{
    return rule->kind == YAML_STRING && strstr(rule->text, "{{");
}

static Json *expand_scalar(const Yaml *rule, const Json *scope)
{
    return is_template(rule) ? expand_text(&(Template){rule->file, rule->line, rule->text}, scope)
                             : yaml_to_json(rule);
}

static Json *expand_file(const Yaml *name, const Json *scope)
{
    g_autoptr(Json) file = expand_scalar(name, scope);
    g_autofree char *path = g_strconcat(HERE "templates/", json_string_value(file), ".in", NULL);
    return expand_text(&(Template){path, 1, embedded_text(path)}, scope);
}

/* A mapping without its first `skipped` keys. */
static Json *expand_map(const Yaml *rule, guint skipped, const Json *scope)
{
    if (yaml_get(rule, "then"))
        return expand(yaml_get(rule, "then"), scope);
    Json *map = json_object();
    for (guint i = skipped; i < rule->keys->len; i++) {
        const Yaml *key = rule->keys->pdata[i];
        g_autoptr(Json) filled = is_template(key) ? expand_scalar(key, scope) : NULL;
        json_object_set_new_nocheck(map, filled ? json_string_value(filled) : key->text,
                                    expand(rule->items->pdata[i], scope));
    }
    return map;
}

static Json *expand_loop(const Yaml *rule, const char *loop, const Json *scope)
{
    g_auto(GStrv) words = g_strsplit(loop, " ", 3);
    g_autoptr(Json) items = template_lookup(scope, words[2]);
    g_autoptr(Json) inner = json_copy((Json *)scope);
    Json *results = json_array();
    for (size_t i = 0; i < json_array_size(items); i++) {
        json_object_set(inner, words[0], json_array_get(items, i));
        json_object_set_new(inner, "loop",
                            json_pack("{sI sO?}", "index", (json_int_t)i + 1, "previous",
                                      json_array_get(items, i - 1)));
        g_autoptr(Json) result = expand_map(rule, 1, inner);
        template_splice(results, result);
    }
    return results;
}

static Json *expand_list(const Yaml *rule, const Json *scope)
{
    Json *list = json_array();
    FOR_EACH (const Yaml, item, rule->items) {
        g_autoptr(Json) value = expand(item, scope);
        template_splice(list, value);
    }
    return list;
}

/* yaml_get() would take `else: null` for no `else`. */
static const Yaml *otherwise(const Yaml *rule)
{
    guint last = rule->keys->len - 1;
    return streq(((Yaml *)rule->keys->pdata[last])->text, "else") ? rule->items->pdata[last] : NULL;
}

static Json *expand(const Yaml *rule, const Json *scope)
{
    if (!rule)
        return NULL;
    if (!rule->items || !rule->items->len)
        return expand_scalar(rule, scope);
    if (!rule->keys)
        return expand_list(rule, scope);
    const Yaml *first = rule->keys->pdata[0], *value = rule->items->pdata[0];
    if (streq(first->text, "if"))
        return holds(value->text, scope) ? expand_map(rule, 1, scope)
                                         : expand(otherwise(rule), scope);
    if (streq(first->text, "for"))
        return expand_loop(rule, value->text, scope);
    return streq(first->text, "template") ? expand_file(value, scope) : expand_map(rule, 0, scope);
}

static YamlDoc *load(const char *file)
{
    g_autofree char *path = g_strconcat(HERE "rules/", file, ".yaml", NULL);
    g_autoptr(GString) text = g_string_new(embedded_text(path));
    GError *error = NULL;
    YamlDoc *doc = yaml_parse_once(path, text, &error);
    if (!doc)
        g_error("%s", error->message);
    return doc;
}

void rules_apply(const char *file, Json *scope)
{
    g_autoptr(YamlDoc) doc = load(file);
    FOR_EACH (const Yaml, key, doc->root->keys)
        json_object_set_new(scope, key->text, expand(doc->root->items->pdata[key_index], scope));
}

Json *rules_value(const char *file, const char *key, const Json *scope)
{
    g_autoptr(YamlDoc) doc = load(file);
    return expand(yaml_find(doc->root, key), scope);
}

void rules_report(GString *out, const char *report, const Json *scope)
{
    g_autoptr(Json) pairs = rules_value("reports", report, scope);
    g_autoptr(GString) text = g_string_new(NULL);
    const char *key = NULL;
    Json *value = NULL;
    json_object_foreach (pairs, key, value) {
        g_autoptr(Json) lines = json_array();
        template_splice(lines, json_is_null(value) ? NULL : value);
        for (size_t i = 0; i < json_array_size(lines); i++) {
            template_show(g_string_truncate(text, 0), json_array_get(lines, i));
            text_pair(out, key, text->str);
        }
    }
}
