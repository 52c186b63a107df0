/* ONNX's .pb files, which hold one TensorProto of onnx.proto. */
#include "targets/tensor/element.h"
#include "targets/tensor/formats.h"
#include "targets/tensor/protobuf.h"

enum {
    FIELD_DIMS = 1,
    FIELD_DATA_TYPE = 2,
    FIELD_CONTAINED = 3, /* the tensors of a sequence or an optional value */
    FIELD_FLOAT_DATA = 4,
    FIELD_INT32_DATA = 5,
    FIELD_INT64_DATA = 7,
    FIELD_NAME = 8,
    FIELD_RAW_DATA = 9,
    FIELD_DOUBLE_DATA = 10,
    FIELD_UINT64_DATA = 11,
    FIELD_EXTERNAL_DATA = 13,
};

#define ONNX_STRING 8

typedef struct {
    TensorType type;
    uint64_t data_type;
    ProtoField name, raw_data;
    bool has_too_many_axes;
    bool is_like_container; /* it has a field as a SequenceProto or an OptionalProto would */
    bool is_external;
} Fields;

/* The field that holds the values of a type, unless they are raw. */
typedef struct {
    uint32_t number;
    ProtoWire wire;
} TypedField;

static TypedField typed_field(Element element)
{
    switch (element_part(element)) {
    case ELEMENT_F32:
        return (TypedField){.number = FIELD_FLOAT_DATA, .wire = PROTO_FIXED32};
    case ELEMENT_F64:
        return (TypedField){.number = FIELD_DOUBLE_DATA, .wire = PROTO_FIXED64};
    case ELEMENT_I64:
        return (TypedField){.number = FIELD_INT64_DATA, .wire = PROTO_VARINT};
    case ELEMENT_U32:
    case ELEMENT_U64:
        return (TypedField){.number = FIELD_UINT64_DATA, .wire = PROTO_VARINT};
    default: /* a small float is there as its bits */
        return (TypedField){.number = FIELD_INT32_DATA, .wire = PROTO_VARINT};
    }
}

static ProtoBytes as_message(GBytes *file)
{
    return (ProtoBytes){.data = g_bytes_get_data(file, NULL), .size = g_bytes_get_size(file)};
}

static bool read_dims(ProtoField *field, Fields *fields)
{
    /* Containers have their name in this field. */
    if (field->wire == PROTO_BYTES && field->bytes.size)
        fields->is_like_container |= g_ascii_isalpha(field->bytes.data[0]);
    uint64_t size = 0;
    while (proto_next_number(&field->bytes, PROTO_VARINT, &size)) {
        if (fields->type.rank < MOST_AXES)
            fields->type.dims[fields->type.rank++] = (int64_t)size;
        else
            fields->has_too_many_axes = true;
    }
    return !field->bytes.is_damaged;
}

static bool read_fields(GBytes *file, Fields *fields)
{
    ProtoBytes message = as_message(file);
    ProtoField field;
    while (proto_next(&message, &field)) {
        if (field.number == FIELD_DIMS && !read_dims(&field, fields))
            return false;
        if (field.number == FIELD_DATA_TYPE)
            fields->data_type = field.value;
        if (proto_is_bytes(&field, FIELD_NAME))
            fields->name = field;
        if (proto_is_bytes(&field, FIELD_RAW_DATA))
            fields->raw_data = field;
        fields->is_like_container |= field.number == FIELD_CONTAINED;
        fields->is_external |= field.number == FIELD_EXTERNAL_DATA;
    }
    fields->type.element = element_from_onnx((int)MIN(fields->data_type, G_MAXINT));
    return !message.is_damaged && fields->data_type;
}

static bool check_fields(const Fields *fields, GError **error)
{
    if (fields->data_type == ONNX_STRING)
        return fail(error, ENOTSUP, "it holds strings, and IREE takes only numbers");
    if (fields->type.element == ELEMENT_UNKNOWN)
        return fail(error, ENOTSUP,
                    "its values are of ONNX's type %" G_GUINT64_FORMAT ", and those after 20, such "
                    "as the types of 4 bits, cannot be read; use a type of 8 bits or more",
                    fields->data_type);
    if (fields->is_external)
        return fail(error, ENOTSUP,
                    "its values are in another file; save it with them inside, or as a .npy");
    if (fields->has_too_many_axes)
        return fail(error, E2BIG, "it has more than %d axes", MOST_AXES);
    if (tensor_type_count(&fields->type) < 0)
        return fail(error, EBADMSG, "its shape is damaged");
    return true;
}

/* Returns the size of the values in the typed field. Unless `values` is NULL, copies them there. */
static size_t read_typed_values(GBytes *file, Element element, char *values)
{
    TypedField typed = typed_field(element);
    size_t width = element_size(element_part(element));
    size_t size = 0;
    ProtoBytes message = as_message(file);
    ProtoField field;
    while (proto_next(&message, &field)) {
        if (field.number != typed.number || (field.wire != PROTO_BYTES && field.wire != typed.wire))
            continue;
        for (uint64_t bits; proto_next_number(&field.bytes, typed.wire, &bits); size += width) {
            if (values)
                memcpy(values + size, &bits, width);
        }
    }
    return size;
}

static bool check_size(GBytes *file, const Fields *fields, GError **error)
{
    Element element = fields->type.element;
    size_t needed = (size_t)tensor_type_count(&fields->type) * element_size(element);
    size_t size = fields->raw_data.number ? fields->raw_data.bytes.size
                                          : read_typed_values(file, element, NULL);
    if (size == needed)
        return true;
    g_autofree char *type = tensor_type_text(&fields->type);
    return fail(error, EBADMSG, "it is not a whole tensor: %s takes %zu bytes, and it has %zu",
                type, needed, size);
}

static GBytes *read_values(GBytes *file, const Fields *fields, GError **error)
{
    if (fields->raw_data.number) {
        ProtoBytes raw = fields->raw_data.bytes;
        return g_bytes_new_from_bytes(file, (size_t)(raw.data - as_message(file).data), raw.size);
    }
    size_t size = 0;
    char *values = tensor_allocate(&fields->type, &size, error);
    if (!values)
        return NULL;
    read_typed_values(file, fields->type.element, values);
    return g_bytes_new_take(values, size);
}

bool onnx_tensor_read(GBytes *file, bool wants_values, GPtrArray *tensors, GError **error)
{
    Fields fields = {0};
    if (!read_fields(file, &fields))
        return fail(error, EBADMSG, "it is not a whole .npy, .npz or ONNX TensorProto");
    g_autoptr(GError) cause = NULL;
    bool is_tensor = check_fields(&fields, &cause) && check_size(file, &fields, &cause);
    if (!is_tensor && fields.is_like_container && !fields.raw_data.number)
        return fail(error, ENOTSUP,
                    "it holds a sequence or an optional value, and IREE's tools take only tensors");
    if (!is_tensor)
        return fail_with(error, &cause);
    GBytes *values = wants_values ? read_values(file, &fields, error) : NULL;
    if (wants_values && !values)
        return false;
    Tensor *tensor = tensor_new(&fields.type, values);
    if (fields.name.bytes.size)
        tensor->name = proto_text(&fields.name);
    g_ptr_array_add(tensors, tensor);
    return true;
}
