#include "targets/merlin/targetgen/template.h"

#include "core/base/text.h"
#include "core/base/yaml_edit.h"

#define PATH_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_."
#define MOST_FILTERS 4 /* in one expression, as each may double its size */

void template_splice(Json *list, Json *value)
{
    if (json_is_array(value))
        json_array_extend(list, value);
    else if (value)
        json_array_append(list, value);
}

static Json *look_into(const Json *value, const char *key, size_t length)
{
    if (!json_is_array(value))
        return json_incref(json_object_getn(value, key, length));
    if (length && strspn(key, G_CSET_DIGITS) == length)
        return json_incref(json_array_get(value, strtoul(key, NULL, 10)));
    g_autoptr(Json) all = json_array();
    bool found = !json_array_size(value);
    for (size_t i = 0; i < json_array_size(value); i++) {
        Json *member = json_object_getn(json_array_get(value, i), key, length);
        template_splice(all, member);
        found |= member != NULL;
    }
    return found ? g_steal_pointer(&all) : NULL;
}

Json *template_lookup(const Json *scope, const char *path)
{
    Json *value = json_incref((Json *)scope);
    for (const char *end = NULL; value && (!end || *end); path = end + 1) {
        g_autoptr(Json) outer = value;
        end = strchrnul(path, '.');
        value = look_into(outer, path, (size_t)(end - path));
    }
    return value;
}

List *template_lookup_list(const Json *scope, const char *path)
{
    g_autoptr(Json) list = template_lookup(scope, path);
    return json_to_list(list);
}

/* Merlin's templates see `state_model: {kind: x}` as x. */
void template_show(GString *out, const Json *value)
{
    if (json_object_size(value) == 1 && json_get_text(value, "kind"))
        value = json_object_get(value, "kind");
    if (json_is_string(value)) {
        g_string_append(out, json_string_value(value));
        return;
    }
    json_append(out, value, 0);
    g_string_truncate(out, out->len - 1);
}

typedef struct Filter {
    const char *name;
    Json *(*apply)(Json *value, const struct Filter *filter); /* NULL if it needed a list */
    const char *separator, *before, *after;
} Filter;

static Json *join(Json *list, const Filter *filter)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(list); i++) {
        g_string_append(g_string_append(text, i ? filter->separator : ""), filter->before);
        template_show(text, json_array_get(list, i));
        g_string_append(text, filter->after);
    }
    return json_is_array(list) ? json_text(text->str) : NULL;
}

static Json *pick(Json *list, const Filter *filter)
{
    Json *item = json_array_get(list, streq(filter->name, "last") ? json_array_size(list) - 1 : 0);
    return !json_is_array(list) ? NULL : item ? json_incref(item) : json_null();
}

static Json *unique(Json *list, const Filter *filter)
{
    g_autoptr(Json) seen = json_object();
    g_autoptr(Json) kept = json_array();
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(list); i++) {
        template_show(g_string_truncate(text, 0), json_array_get(list, i));
        if (!json_object_get(seen, text->str))
            json_array_append(kept, json_array_get(list, i));
        json_object_set(seen, text->str, json_true());
    }
    return json_is_array(list) ? g_steal_pointer(&kept) : NULL;
}

/* Rejoins the pieces between _ and -. With no separator, each begins with a capital. */
static Json *respell(Json *value, const Filter *filter)
{
    g_autoptr(GString) text = g_string_new(NULL);
    template_show(text, value);
    g_auto(GStrv) pieces = g_strsplit_set(text->str, "_-", -1);
    for (char **piece = pieces; *piece && !*filter->separator; piece++)
        for (char *c = *piece; *c; c++)
            *c = (c == *piece ? g_ascii_toupper : g_ascii_tolower)(*c);
    g_autofree char *joined = g_strjoinv(filter->separator, pieces);
    return json_text(joined);
}

static Json *recase(Json *value, const Filter *filter)
{
    g_autoptr(GString) text = g_string_new(NULL);
    template_show(text, value);
    return json_text(
        (streq(filter->name, "upper") ? g_string_ascii_up : g_string_ascii_down)(text)->str);
}

static Json *or_none(Json *value, const Filter *filter)
{
    return json_is_null(value) || streq(json_string_value(value), "") ? json_text("none")
                                                                      : json_incref(value);
}

static Json *to_yaml(Json *value, const Filter *filter)
{
    g_autoptr(GString) text = g_string_new(NULL);
    const char *key = NULL;
    Json *member = NULL;
    json_object_foreach (value, key, member)
        yaml_append_entry(text, 0, key, member);
    return text->len ? json_text(g_strchomp(text->str)) : json_incref(value);
}

static const Filter filters[] = {
    {"comma_list", join, ", ", "", ""},
    {"bullet_list", join, "\n", "- ", ""},
    {"code_list", join, "\n", "- `", "`"},
    {"commas", join, ",", "", ""},
    {"paragraphs", join, "\n\n", "", ""},
    {"first", pick},
    {"last", pick},
    {"unique", unique},
    {"pascal", respell, ""},
    {"snake", respell, "_"},
    {"kebab", respell, "-"},
    {"upper", recase},
    {"lower", recase},
    {"or_none", or_none},
    {"to_yaml", to_yaml},
    {0},
};

static const Filter *find_filter(const char *name, GError **error)
{
    FOR_EACH_ROW (Filter, filter, filters, name)
        if (streq(filter->name, name))
            return filter;
    g_autoptr(List) names = list_new();
    FOR_EACH_ROW (Filter, filter, filters, name)
        list_add(names, filter->name);
    error_set_unknown(error, "filter", name, list_words(names));
    return NULL;
}

/* Names the first part of the path that is missing. */
static void explain_missing(const Json *scope, const char *path, GError **error)
{
    g_autofree char *name = g_strndup(path, strcspn(path, "."));
    g_autoptr(Json) value = template_lookup(scope, name);
    g_autoptr(List) keys = list_new();
    for (void *at = json_object_iter((Json *)scope); at;
         at = json_object_iter_next((Json *)scope, at))
        list_add(keys, json_object_iter_key(at));
    if (!value)
        error_set_unknown(error, "name", name, list_words(keys));
    else if (json_is_null(value))
        fail(error, EINVAL, "'%s' has no value here", name);
    else
        explain_missing(value, path + strlen(name) + 1, error);
}

static Json *evaluate(const char *text, size_t length, const Json *scope, GError **error)
{
    g_autofree char *expression = g_strndup(text, length);
    char *rest = expression;
    const char *path = g_strstrip(strsep(&rest, "|"));
    if (!g_ascii_isalpha(*path) || path[strspn(path, PATH_CHARACTERS)] || strlen(path) > NAME_MAX) {
        fail(error, EINVAL, "this expression is not supported; write a.b, or a.b | filter");
        return NULL;
    }
    g_autoptr(Json) value = scope ? template_lookup(scope, path) : json_null();
    if (!value)
        explain_missing(scope, path, error);
    for (int count = 1; value && rest; count++) {
        g_autoptr(Json) before = g_steal_pointer(&value);
        if (count > MOST_FILTERS) {
            fail(error, EINVAL, "an expression takes at most %d filters", MOST_FILTERS);
            return NULL;
        }
        const Filter *filter = find_filter(g_strstrip(strsep(&rest, "|")), error);
        value = !filter ? NULL : scope ? filter->apply(before, filter) : json_null();
        if (filter && !value)
            fail(error, EINVAL, "%s takes a list", filter->name);
    }
    return g_steal_pointer(&value);
}

static bool fail_at(const Template *template, const char *tag, GError **error)
{
    int line = template->line;
    for (const char *at = template->text; at < tag; at++)
        line += *at == '\n';
    size_t length = strcspn(tag, "}\n");
    g_autofree char *whole = g_strndup(tag, length + strspn(tag + length, "}"));
    g_autofree char *shown = text_one_line(whole, 60);
    g_prefix_error(error, "%s:%d: %s: ", template->file, line, shown);
    return false;
}

/* Moves `*tag` to its end. */
static bool render_tag(const char **tag, const Json *scope, GString *out, GError **error)
{
    const char kind = (*tag)[1], *inside = *tag + 2, *closing = kind == '#' ? "#}" : "}}";
    const char *close = strstr(inside, closing);
    if (kind == '%')
        return fail(error, EINVAL,
                    "statements are not supported; choose fragments by their front matter, and "
                    "show lists with a filter such as bullet_list");
    if (!close)
        return fail(error, EINVAL, "this is not closed by %s", closing);
    g_autoptr(Json) value =
        kind == '#' ? json_text("") : evaluate(inside, (size_t)(close - inside), scope, error);
    if (value)
        template_show(out, value);
    *tag = close + 2;
    return value != NULL;
}

static const char *next_tag(const char *at)
{
    while (*(at = strchrnul(at, '{')) && (!at[1] || !strchr("{%#", at[1])))
        at++;
    return at;
}

bool template_render(const Template *template, const Json *scope, GString *out, GError **error)
{
    for (const char *at = template->text; *at;) {
        const char *tag = next_tag(at);
        g_string_append_len(out, at, tag - at);
        if (*(at = tag) && !render_tag(&at, scope, out, error))
            return fail_at(template, tag, error);
        if (template->limit && out->len > template->limit)
            return fail(error, EFBIG, "%s: its text comes to more than the limit of %zu bytes",
                        template->file, template->limit);
    }
    return true;
}

Json *template_value(const Template *template, const Json *scope, GError **error)
{
    const char *text = template->text, *close = strstr(text, "}}");
    if (g_str_has_prefix(text, "{{") && close && !close[2]) {
        Json *value = evaluate(text + 2, (size_t)(close - text - 2), scope, error);
        if (!value)
            fail_at(template, text, error);
        return value;
    }
    g_autoptr(GString) out = g_string_new(NULL);
    return template_render(template, scope, out, error) ? json_text(out->str) : NULL;
}
