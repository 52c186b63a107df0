/* Tensors as the text that IREE's tools read and print. Where those would take a number in part,
 * as 1 for the integer 1.5, it is refused here. */
#include "core/base/text.h"

#include "targets/tensor/element.h"
#include "targets/tensor/files.h"
#include "targets/tensor/formats.h"

#include <math.h>

#define SEPARATORS " \t\r\n\v\f,[]"
#define LONGEST_SHOWN 40

/* Without the blanks and the double quotes around it, which IREE's tools also drop. */
static char *unwrap(const char *text)
{
    char *bare = g_strstrip(g_strdup(text));
    if (g_str_has_suffix(bare, "\""))
        bare[strlen(bare) - 1] = '\0';
    if (*bare == '"')
        memmove(bare, bare + 1, strlen(bare));
    return bare;
}

bool tensor_type_from_text(const char *text, TensorType *type)
{
    g_autofree char *before_values = g_strndup(text, strcspn(text, "="));
    g_autofree char *bare = unwrap(before_values);
    *type = (TensorType){0};
    char *at = bare;
    for (; g_ascii_isdigit(*at) && type->rank < MOST_AXES; at++) {
        type->dims[type->rank++] = g_ascii_strtoll(at, &at, 10);
        if (*at != 'x')
            return false;
    }
    type->element = element_from_name(at);
    return type->element != ELEMENT_UNKNOWN;
}

/* As in C, an integer may be hexadecimal or octal. */
static bool read_integer(const char *word, Number *value)
{
    char *end = NULL;
    errno = 0;
    if (*word == '-')
        *value = g_ascii_strtoll(word, &end, 0);
    else
        *value = g_ascii_strtoull(word, &end, 0);
    if (errno == ERANGE)
        *value = INFINITY;
    return !*end;
}

static bool read_number(const char *word, Element element, Number *value)
{
    bool is_true = g_ascii_strcasecmp(word, "true") == 0;
    if (element == ELEMENT_BOOL && (is_true || g_ascii_strcasecmp(word, "false") == 0)) {
        *value = is_true;
        return true;
    }
    if (!element_is_float(element) && read_integer(word, value))
        return true;
    char *end = NULL;
    *value = g_ascii_strtod(word, &end);
    return !*end;
}

/* IREE's integers have no sign, so an i8 may be given as 200, and wider ones wrap likewise. */
static bool store_number(Element element, void *values, size_t index, Number value)
{
    if (element_store(element, values, index, value))
        return true;
    Element without_sign = element_from_numpy('u', element_size(element));
    return element_kind(element) == 'i' && element_store(without_sign, values, index, value);
}

static bool read_value(const char *word, Element element, void *values, size_t index,
                       GError **error)
{
    Number value = 0;
    bool is_number = read_number(word, element, &value);
    if (is_number && store_number(element, values, index, value))
        return true;
    g_autofree char *shown = text_one_line(word, LONGEST_SHOWN);
    if (is_number)
        return fail(error, EINVAL, "%s cannot hold %s", element_name(element), shown);
    return fail(error, EINVAL, "'%s' is not a number", shown);
}

static size_t count_words(const char *text)
{
    size_t count = 0;
    for (text += strspn(text, SEPARATORS); *text; text += strspn(text, SEPARATORS)) {
        text += strcspn(text, SEPARATORS);
        count++;
    }
    return count;
}

static GBytes *read_values(char *text, const TensorType *type, bool wants_values, GError **error)
{
    size_t count = (size_t)tensor_type_count(type);
    size_t given = count_words(text);
    if (*text && given != 1 && given != count) {
        g_set_error(error, FAILURE, EINVAL, "it takes %zu value%s, not %zu", count,
                    count == 1 ? "" : "s (or one for all)", given);
        return NULL;
    }
    size_t size = 0;
    TensorType as_given = {.element = type->element, .rank = 1, .dims = {(int64_t)given}};
    g_autofree char *values = tensor_allocate(wants_values ? type : &as_given, &size, error);
    if (!values)
        return NULL;
    char *rest = text;
    for (size_t i = 0; i < MIN(given, count); i++) {
        if (!read_value(strtok_r(rest, SEPARATORS, &rest), type->element, values, i, error))
            return NULL;
    }
    if (given == 1 && wants_values)
        element_repeat_first(type->element, values, count);
    return g_bytes_new_take(g_steal_pointer(&values), size);
}

static GBytes *read_raw_file(const char *path, const TensorType *type, bool wants_values,
                             GError **error)
{
    g_autoptr(GBytes) file = tensor_file_map(path, wants_values, error);
    if (!file)
        return NULL;
    size_t size = (size_t)tensor_type_count(type) * element_size(type->element);
    if (g_bytes_get_size(file) == size)
        return g_steal_pointer(&file);
    if (bytes_begin_with(file, NPY_MAGIC))
        g_set_error(error, FAILURE, EINVAL,
                    "%s is a .npy and not raw bytes; give its name alone, without a type", path);
    else
        g_set_error(error, FAILURE, EINVAL, "it takes %zu bytes, and %s has %zu", size, path,
                    g_bytes_get_size(file));
    return NULL;
}

static GBytes *read_content(char *content, const TensorType *type, bool wants_values,
                            GError **error)
{
    if (tensor_type_count(type) < 0) {
        g_set_error(error, FAILURE, E2BIG, "it has more values than any memory holds");
        return NULL;
    }
    if (*content == '@')
        return read_raw_file(content + 1, type, wants_values, error);
    if (*content && element_kind(type->element) == 'c') {
        g_set_error(error, FAILURE, ENOTSUP, "complex values cannot be text; give a .npy");
        return NULL;
    }
    return read_values(content, type, wants_values, error);
}

static Tensor *read_text(const char *text, bool wants_values, GError **error)
{
    TensorType type;
    if (!tensor_type_from_text(text, &type)) {
        g_autofree char *shown = text_one_line(text, LONGEST_SHOWN);
        g_set_error(error, FAILURE, ENOTSUP,
                    "'%s' does not begin with a shape and a type, as 2x2xf32=1,2,3,4 does", shown);
        return NULL;
    }
    g_autofree char *bare = unwrap(text);
    char *content = bare + strcspn(bare, "=");
    g_autoptr(GBytes) bytes =
        read_content(*content ? content + 1 : content, &type, wants_values, error);
    if (bytes)
        return tensor_new(&type, wants_values ? g_steal_pointer(&bytes) : NULL);
    g_autofree char *name = tensor_type_text(&type);
    g_prefix_error(error, "%s: ", name);
    return NULL;
}

Tensor *tensor_from_text(const char *text, GError **error)
{
    return read_text(text, true, error);
}

Tensor *tensor_without_values_from_text(const char *text, GError **error)
{
    return read_text(text, false, error);
}

static void append_value(GString *out, const Tensor *tensor, size_t index)
{
    const void *values = g_bytes_get_data(tensor->bytes, NULL);
    Element part = element_part(tensor->type.element);
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    if (part != tensor->type.element) {
        g_snprintf(text, sizeof text, "%G%+Gi", (double)element_load(part, values, 2 * index),
                   (double)element_load(part, values, 2 * index + 1));
    } else if (element_is_float(part)) {
        g_snprintf(text, sizeof text, "%G", (double)element_load(part, values, index));
    } else {
        g_snprintf(text, sizeof text, "%.0Lf", element_load(part, values, index));
    }
    g_string_append(out, text);
}

/* Repeats the bracket for each axis but the first that starts anew at that value. */
static void append_brackets(GString *out, const TensorType *type, int64_t index, char bracket)
{
    for (int axis = type->rank - 1; axis > 0 && index % type->dims[axis] == 0; axis--) {
        g_string_append_c(out, bracket);
        index /= type->dims[axis];
    }
}

void tensor_append_text(GString *out, const Tensor *tensor, int64_t most_values)
{
    const TensorType *type = &tensor->type;
    g_autofree char *name = tensor_type_text(type);
    g_string_append_printf(out, "%s=", name);
    int64_t count = tensor_type_count(type);
    for (int64_t i = 0; i < MIN(count, most_values); i++) {
        if (i && out->str[out->len - 1] != ']')
            g_string_append_c(out, ' ');
        append_brackets(out, type, i, '[');
        append_value(out, tensor, (size_t)i);
        append_brackets(out, type, i + 1, ']');
    }
    if (count > most_values)
        g_string_append(out, "...");
}
