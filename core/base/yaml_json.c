/* A YAML tree as JSON, with the values that PyYAML would give. */
#include "core/base/yaml_edit.h"

#include <math.h>

/* The parts of a number, without its sign and underscores. Only one in base 60, such as 1:30, has
 * more than one. */
static GStrv split_number(const char *text)
{
    g_autoptr(GString) digits = g_string_new(*text == '+' || *text == '-' ? text + 1 : text);
    g_string_replace(digits, "_", "", 0);
    return g_strsplit(digits->str, ":", -1);
}

/* 0b11, 017 and 0x1f are in their own bases, except among the parts of a number in base 60. */
static uint64_t parse_whole(const char *part, bool is_in_base_60)
{
    if (g_str_has_prefix(part, "0b"))
        return g_ascii_strtoull(part + strlen("0b"), NULL, 2);
    return g_ascii_strtoull(part, NULL, is_in_base_60 ? 10 : 0);
}

static Json *integer_to_json(const char *text)
{
    gint64 whole = 0;
    bool is_plain = *text > '0' && g_ascii_string_to_signed(text, 10, 0, G_MAXINT64, &whole, NULL);
    if (is_plain)
        return json_integer(whole);
    g_auto(GStrv) parts = split_number(text);
    FOR_EACH_WORD (part, parts) {
        uint64_t value = parse_whole(part, parts[1] != NULL);
        if (__builtin_mul_overflow(whole, 60, &whole) ||
            __builtin_add_overflow(whole, value, &whole))
            return json_text(text);
    }
    return json_integer(*text == '-' ? -whole : whole);
}

static Json *real_to_json(const char *text)
{
    g_auto(GStrv) parts = split_number(text);
    double real = 0;
    FOR_EACH_WORD (part, parts) {
        bool is_inf_or_nan = part[0] == '.' && g_ascii_isalpha(part[1]);
        real = real * 60 + (is_inf_or_nan ? NAN : g_ascii_strtod(part, NULL));
    }
    if (!isfinite(real))
        return json_text(text);
    return json_real(*text == '-' ? -real : real);
}

static Json *list_to_json(const Yaml *list)
{
    Json *array = json_array();
    FOR_EACH (const Yaml, item, list->items)
        json_array_append_new(array, yaml_to_json(item));
    return array;
}

static Json *map_to_json(const Yaml *map)
{
    Json *object = json_object();
    FOR_EACH (const Yaml, key, map->keys)
        json_object_set_new_nocheck(object, key->text, yaml_to_json(map->items->pdata[key_index]));
    return object;
}

Json *yaml_to_json(const Yaml *node)
{
    switch (node ? node->kind : YAML_NULL) {
    case YAML_NULL:
        return json_null();
    case YAML_BOOL:
        return json_boolean(yaml_is_true(node));
    case YAML_INT:
        return integer_to_json(node->text);
    case YAML_FLOAT:
        return real_to_json(node->text);
    case YAML_LIST:
        return list_to_json(node);
    case YAML_MAP:
        return map_to_json(node);
    default:
        return json_string_nocheck(node->text); /* libyaml gives only valid UTF-8 */
    }
}
