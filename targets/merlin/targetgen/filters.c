#include "targets/merlin/targetgen/filters.h"

#include "core/base/text.h"
#include "core/base/yaml_edit.h"

void value_show(GString *out, const Json *value)
{
    /* Merlin's templates see `state_model: {kind: x}` as x. */
    if (json_object_size(value) == 1 && json_get_text(value, "kind"))
        value = json_object_get(value, "kind");
    if (json_is_string(value)) {
        g_string_append(out, json_string_value(value));
        return;
    }
    json_append(out, value, 0);
    g_string_truncate(out, out->len - 1);
}

static GString *shown(const Json *value)
{
    GString *text = g_string_new(NULL);
    value_show(text, value);
    return text;
}

struct Filter {
    const char *name;
    Json *(*apply)(Json *value, const Filter *filter);
    bool takes_list;
    const char *separator;
    const char *before, *after; /* each item */
};

static Json *join(Json *list, const Filter *filter)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(list); i++) {
        if (i)
            g_string_append(text, filter->separator);
        if (filter->before)
            g_string_append(text, filter->before);
        value_show(text, json_array_get(list, i));
        if (filter->after)
            g_string_append(text, filter->after);
    }
    return json_text(text->str);
}

static Json *first(Json *list, const Filter *filter)
{
    return json_array_size(list) ? json_incref(json_array_get(list, 0)) : json_null();
}

static Json *last(Json *list, const Filter *filter)
{
    size_t count = json_array_size(list);
    return count ? json_incref(json_array_get(list, count - 1)) : json_null();
}

static Json *unique(Json *list, const Filter *filter)
{
    g_autoptr(Json) seen = json_object();
    Json *kept = json_array();
    for (size_t i = 0; i < json_array_size(list); i++) {
        Json *item = json_array_get(list, i);
        g_autoptr(GString) text = shown(item);
        if (!json_object_get(seen, text->str))
            json_array_append(kept, item);
        json_object_set(seen, text->str, json_true());
    }
    return kept;
}

static void capitalize(char *word)
{
    for (char *c = word; *c; c++)
        *c = g_ascii_tolower(*c);
    *word = g_ascii_toupper(*word);
}

/* Rejoins the pieces between _ and -. With no separator, each begins with a capital. */
static Json *respell(Json *value, const Filter *filter)
{
    g_autoptr(GString) text = shown(value);
    g_auto(GStrv) pieces = g_strsplit_set(text->str, "_-", -1);
    if (!filter->separator)
        for (char **piece = pieces; *piece; piece++)
            capitalize(*piece);
    g_autofree char *joined = g_strjoinv(filter->separator, pieces);
    return json_text(joined);
}

static Json *upper(Json *value, const Filter *filter)
{
    g_autoptr(GString) text = shown(value);
    return json_text(g_string_ascii_up(text)->str);
}

static Json *lower(Json *value, const Filter *filter)
{
    g_autoptr(GString) text = shown(value);
    return json_text(g_string_ascii_down(text)->str);
}

static Json *or_none(Json *value, const Filter *filter)
{
    bool is_empty = json_is_null(value) || streq(json_string_value(value), "");
    return is_empty ? json_text("none") : json_incref(value);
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
    {"comma_list", join, .takes_list = true, .separator = ", "},
    {"bullet_list", join, .takes_list = true, .separator = "\n", .before = "- "},
    {"code_list", join, .takes_list = true, .separator = "\n", .before = "- `", .after = "`"},
    {"commas", join, .takes_list = true, .separator = ","},
    {"paragraphs", join, .takes_list = true, .separator = "\n\n"},
    {"first", first, .takes_list = true},
    {"last", last, .takes_list = true},
    {"unique", unique, .takes_list = true},
    {"pascal", respell},
    {"snake", respell, .separator = "_"},
    {"kebab", respell, .separator = "-"},
    {"upper", upper},
    {"lower", lower},
    {"or_none", or_none},
    {"to_yaml", to_yaml},
    {0},
};

const Filter *filter_find(const char *name, GError **error)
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

Json *filter_apply(const Filter *filter, Json *value, GError **error)
{
    if (filter->takes_list && !json_is_array(value)) {
        fail(error, EINVAL, "%s takes a list", filter->name);
        return NULL;
    }
    return filter->apply(value, filter);
}
