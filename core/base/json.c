#include "core/base/json.h"

#include "core/base/files.h"
#include "core/base/text.h"

#define JSON_FILE_LIMIT (64 << 20)

Json *json_text(const char *text)
{
    if (!text)
        return json_null();
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return json_string_nocheck(valid);
}

Json *json_from_words(Words words)
{
    Json *array = json_array();
    FOR_EACH_WORD (word, words)
        json_array_append_new(array, json_text(word));
    return array;
}

List *json_to_list(const Json *array)
{
    List *list = list_new();
    for (size_t i = 0; i < json_array_size(array); i++)
        if (json_is_string(json_array_get(array, i)))
            list_add(list, json_string_value(json_array_get(array, i)));
    return list;
}

Json *json_find(const Json *object, Words path)
{
    FOR_EACH_WORD (key, path)
        object = json_object_get(object, key);
    return (Json *)object;
}

const char *json_get_text(const Json *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

int64_t json_get_int(const Json *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

double json_get_real(const Json *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

void json_set_text(Json *object, const char *key, const char *text)
{
    json_object_set_new(object, key, json_text(text));
}

void json_set_value(Json *object, const char *key, Json *value)
{
    json_object_set(object, key, value ? value : json_null());
}

void json_set_optional_text(Json *object, const char *key, const char *text)
{
    if (text)
        json_set_text(object, key, text);
}

void json_set_optional_value(Json *object, const char *key, Json *value)
{
    if (value)
        json_object_set(object, key, value);
}

void json_set_int(Json *object, const char *key, int64_t number)
{
    json_object_set_new(object, key, json_integer(number));
}

void json_set_real(Json *object, const char *key, double number)
{
    json_object_set_new(object, key, json_real(number));
}

void json_set_bool(Json *object, const char *key, bool flag)
{
    json_object_set_new(object, key, json_boolean(flag));
}

void json_set_words(Json *object, const char *key, Words words)
{
    json_object_set_new(object, key, json_from_words(words));
}

static int append_piece(const char *piece, size_t size, void *out)
{
    g_string_append_len(out, piece, (gssize)size);
    return 0;
}

void json_append(GString *out, const Json *value, size_t flags)
{
    json_dump_callback(value, append_piece, out, flags | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    g_string_append_c(out, '\n');
}

Json *json_read_file(const char *path, GError **error)
{
    g_autoptr(GString) text = file_read(path, JSON_FILE_LIMIT, error);
    if (!text)
        return NULL;
    size_t bom = text_bom_length(text->str);
    json_error_t problem;
    Json *value = json_loadb(text->str + bom, text->len - bom, 0, &problem);
    if (!value)
        fail(error, EINVAL, "%s:%d: not valid JSON: %s", path, problem.line, problem.text);
    return value;
}

bool json_write_file(const char *path, const Json *value, size_t flags, GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    json_append(text, value, flags);
    return file_replace(path, text->str, 0666, error);
}
