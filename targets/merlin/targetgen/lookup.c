#include "targets/merlin/targetgen/lookup.h"

#include "core/base/text.h"

void json_splice(Json *list, Json *value)
{
    if (json_is_array(value))
        json_array_extend(list, value);
    else if (value)
        json_array_append(list, value);
}

/* NULL if the list has items, and none has that key. */
static Json *members_of(const Json *list, const char *key)
{
    g_autoptr(Json) all = json_array();
    bool found = !json_array_size(list);
    for (size_t i = 0; i < json_array_size(list); i++) {
        Json *member = json_object_get(json_array_get(list, i), key);
        json_splice(all, member);
        found |= member != NULL;
    }
    return found ? g_steal_pointer(&all) : NULL;
}

static Json *look_into(const Json *value, const char *key)
{
    if (!json_is_array(value))
        return json_incref(json_object_get(value, key));
    bool is_number = *key && !key[strspn(key, G_CSET_DIGITS)];
    if (is_number)
        return json_incref(json_array_get(value, strtoul(key, NULL, 10)));
    return members_of(value, key);
}

static void refuse_key(Json *value, const char *key, GError **error)
{
    g_autoptr(List) keys = list_new();
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
        list_add(keys, json_object_iter_key(at));
    error_set_unknown(error, "name", key, list_words(keys));
}

static Json *follow(const Json *scope, const char *path, bool passes_null, GError **error)
{
    g_auto(GStrv) keys = g_strsplit(path, ".", -1);
    g_autoptr(Json) value = json_incref((Json *)scope);
    for (size_t i = 0; keys[i]; i++) {
        g_autoptr(Json) outer = value;
        value = look_into(outer, keys[i]);
        if (value)
            continue;
        if (passes_null && json_is_null(outer))
            return json_null();
        if (i && json_is_null(outer))
            fail(error, EINVAL, "'%s' has no value here", keys[i - 1]);
        else if (error)
            refuse_key(outer, keys[i], error);
        return NULL;
    }
    return g_steal_pointer(&value);
}

Json *lookup(const Json *scope, const char *path)
{
    return follow(scope, path, false, NULL);
}

List *lookup_strings(const Json *scope, const char *path)
{
    g_autoptr(Json) list = lookup(scope, path);
    return json_to_list(list);
}

Json *lookup_required(const Json *scope, const char *path, GError **error)
{
    return follow(scope, path, false, error);
}

Json *lookup_declared(const Json *scope, const char *path, GError **error)
{
    return follow(scope, path, true, error);
}
