#include "core/base/yaml_write.h"

#include "core/base/yaml.h"

#define INDENT 4

/* YAML 1.1 reads 1e7 as a string: it wants a point and a signed exponent. */
static void append_real(GString *out, double real)
{
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    g_ascii_formatd(text, sizeof text, "%.15g", real);
    if (g_ascii_strtod(text, NULL) != real) /* it needs all its digits */
        g_ascii_dtostr(text, sizeof text, real);
    const char *exponent = strchrnul(text, 'e');
    g_string_append_len(out, text, exponent - text);
    if (!strchr(text, '.'))
        g_string_append(out, ".0");
    g_string_append(out, exponent);
}

/* YAML also forbids, or takes for line ends, some characters that JSON leaves as they are. */
static void append_scalar(GString *out, const Json *value)
{
    g_autofree char *dumped = json_dumps(value, JSON_ENCODE_ANY);
    for (const char *at = dumped; *at; at = g_utf8_next_char(at)) {
        gunichar c = g_utf8_get_char(at);
        if (g_unichar_iscntrl(c) || c == 0x2028 || c == 0x2029 || c == 0xfffe || c == 0xffff)
            g_string_append_printf(out, "\\u%04x", c);
        else
            g_string_append_unichar(out, c);
    }
}

static void append_json(GString *out, const Json *value);

static void append_array(GString *out, const Json *array)
{
    g_string_append_c(out, '[');
    for (size_t i = 0; i < json_array_size(array); i++) {
        if (i > 0)
            g_string_append(out, ", ");
        append_json(out, json_array_get(array, i));
    }
    g_string_append_c(out, ']');
}

static void append_object(GString *out, const Json *object)
{
    const char *separator = "";
    const char *key = NULL;
    Json *member = NULL;
    g_string_append_c(out, '{');
    json_object_foreach ((Json *)object, key, member) {
        g_autoptr(Json) name = json_text(key);
        g_string_append(out, separator);
        append_scalar(out, name);
        g_string_append(out, ": ");
        append_json(out, member);
        separator = ", ";
    }
    g_string_append_c(out, '}');
}

static void append_json(GString *out, const Json *value)
{
    if (json_is_real(value))
        append_real(out, json_real_value(value));
    else if (json_is_array(value))
        append_array(out, value);
    else if (json_is_object(value))
        append_object(out, value);
    else
        append_scalar(out, value);
}

static bool needs_no_quotes(const char *text, bool in_flow)
{
    if (!g_ascii_isalnum(*text) && *text != '/')
        return false;
    const char *harmless = in_flow ? "._/-" : "._/-:+=@";
    for (const char *at = text; *at; at++)
        if (!g_ascii_isalnum(*at) && !strchr(harmless, *at))
            return false;
    return !g_str_has_suffix(text, ":") && yaml_plain_kind(text) == YAML_STRING;
}

/* JSON is YAML, but people prefer their strings bare. */
void yaml_append_inline(GString *out, const Json *value, bool in_flow)
{
    const char *text = json_string_value(value);
    if (text && needs_no_quotes(text, in_flow))
        g_string_append(out, text);
    else
        append_json(out, value);
}

void yaml_append_key(GString *out, const char *key, bool in_flow)
{
    g_autoptr(Json) name = json_text(key);
    yaml_append_inline(out, name, in_flow);
    g_string_append_c(out, ':');
}

void yaml_append_items(GString *out, int column, const Json *list)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        g_string_append_printf(out, "%*s- ", column, "");
        yaml_append_inline(out, json_array_get(list, i), false);
        g_string_append_c(out, '\n');
    }
}

void yaml_append_entry(GString *out, int column, const char *key, const Json *value)
{
    g_string_append_printf(out, "%*s", column, "");
    yaml_append_key(out, key, false);
    if (json_array_size(value)) {
        g_string_append_c(out, '\n');
        yaml_append_items(out, column + INDENT, value);
    } else if (json_object_size(value)) {
        g_string_append_c(out, '\n');
        const char *name = NULL;
        Json *member = NULL;
        json_object_foreach ((Json *)value, name, member)
            yaml_append_entry(out, column + INDENT, name, member);
    } else {
        g_string_append_c(out, ' ');
        yaml_append_inline(out, value, false);
        g_string_append_c(out, '\n');
    }
}
