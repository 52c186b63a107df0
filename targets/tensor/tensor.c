#include "targets/tensor/tensor.h"

#include "targets/tensor/element.h"

#include <math.h>

char *tensor_type_text(const TensorType *type)
{
    GString *text = g_string_new(NULL);
    for (int axis = 0; axis < type->rank; axis++) {
        if (type->dims[axis] == DYNAMIC)
            g_string_append(text, "?x");
        else
            g_string_append_printf(text, "%" G_GINT64_FORMAT "x", type->dims[axis]);
    }
    g_string_append(text, element_name(type->element));
    return g_string_free(text, FALSE);
}

int64_t tensor_type_count(const TensorType *type)
{
    /* The bytes of any count can be counted, whatever the values are converted to. */
    int64_t most = INT64_MAX / (int64_t)element_size(ELEMENT_COMPLEX128);
    int64_t count = 1;
    bool is_empty = false;
    for (int axis = 0; axis < type->rank; axis++) {
        int64_t size = type->dims[axis];
        if (size < 0 || size > most / count)
            return -1;
        is_empty |= size == 0;
        count *= MAX(size, 1);
    }
    return is_empty ? 0 : count;
}

char *tensor_index_text(const TensorType *type, int64_t index)
{
    GString *text = g_string_new(type->rank ? "]" : "");
    for (int axis = type->rank - 1; axis >= 0; axis--) {
        g_autofree char *position =
            g_strdup_printf("%s%" G_GINT64_FORMAT, axis ? ", " : "[", index % type->dims[axis]);
        g_string_prepend(text, position);
        index /= type->dims[axis];
    }
    return g_string_free(text, FALSE);
}

void *tensor_allocate(const TensorType *type, size_t *size, GError **error)
{
    int64_t count = tensor_type_count(type);
    *size = (size_t)MAX(count, 0) * element_size(type->element);
    void *values = count < 0 ? NULL : g_try_malloc0(MAX(*size, 1));
    if (!values) {
        g_autofree char *text = tensor_type_text(type);
        g_set_error(error, FAILURE, ENOMEM, "a tensor of %s does not fit in memory", text);
    }
    return values;
}

Tensor *tensor_new(const TensorType *type, GBytes *bytes)
{
    Tensor *tensor = g_new(Tensor, 1);
    *tensor = (Tensor){.type = *type, .bytes = bytes};
    return tensor;
}

void tensor_free(Tensor *tensor)
{
    if (!tensor)
        return;
    g_free(tensor->name);
    g_bytes_unref(tensor->bytes);
    g_free(tensor);
}

static void free_item(void *tensor)
{
    tensor_free(tensor);
}

GPtrArray *tensors_new(void)
{
    return g_ptr_array_new_with_free_func(free_item);
}

static bool fail_to_convert(const Tensor *tensor, size_t index, Number value, Element element,
                            GError **error)
{
    g_autofree char *text = element_value_text(element_part(tensor->type.element), value);
    g_autofree char *place = tensor_index_text(&tensor->type, (int64_t)index);
    return fail(error, ERANGE, "%s cannot hold the %s value %s%s%s", element_name(element),
                element_name(tensor->type.element), text, *place ? " at " : "", place);
}

static bool store_exactly(Element element, void *array, size_t index, Number value)
{
    if (!element_store(element, array, index, value))
        return false;
    return isnan(value) || element_load(element, array, index) == value;
}

static bool convert_values(const Tensor *tensor, Element element, void *converted, GError **error)
{
    const void *values = g_bytes_get_data(tensor->bytes, NULL);
    Element from = element_part(tensor->type.element);
    Element to = element_part(element);
    size_t from_parts = from == tensor->type.element ? 1 : 2;
    size_t to_parts = to == element ? 1 : 2;
    size_t count = (size_t)tensor_type_count(&tensor->type);
    for (size_t i = 0; i < count; i++) {
        for (size_t part = 0; part < from_parts; part++) {
            Number value = element_load(from, values, i * from_parts + part);
            bool is_kept = part < to_parts
                               ? store_exactly(to, converted, i * to_parts + part, value)
                               : value == 0;
            if (!is_kept)
                return fail_to_convert(tensor, i, value, element, error);
        }
    }
    return true;
}

static GBytes *convert_bytes(const Tensor *tensor, const TensorType *type, GError **error)
{
    Element from = tensor->type.element;
    Element to = type->element;
    if (from == to || element_holds_bits_of(from, to))
        return g_bytes_ref(tensor->bytes);
    size_t size = 0;
    g_autofree void *converted = tensor_allocate(type, &size, error);
    if (!converted || !convert_values(tensor, to, converted, error))
        return NULL;
    return g_bytes_new_take(g_steal_pointer(&converted), size);
}

Tensor *tensor_convert(const Tensor *tensor, Element element, GError **error)
{
    if (element == ELEMENT_UNKNOWN) {
        g_set_error(error, FAILURE, ENOTSUP, "%s cannot be converted to a type that is not known",
                    element_name(tensor->type.element));
        return NULL;
    }
    TensorType type = tensor->type;
    type.element = element;
    GBytes *bytes = convert_bytes(tensor, &type, error);
    if (!bytes)
        return NULL;
    Tensor *converted = tensor_new(&type, bytes);
    converted->name = g_strdup(tensor->name);
    return converted;
}
