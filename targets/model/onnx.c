#include "targets/model/onnx.h"

#include "targets/model/onnx_place.h"
#include "targets/model/reading.h"
#include "targets/tensor/protobuf.h"

#define DEEPEST_NESTING 64 /* protobuf's own limit stops ONNX's libraries sooner */
#define FIRST_IR_WITH_OPSETS 3

/* The numbers of the fields in onnx.proto. */
enum { MODEL_IR_VERSION = 1, MODEL_GRAPH = 7, MODEL_OPSET = 8, MODEL_FUNCTION = 25 };
enum { OPSET_DOMAIN = 1, OPSET_VERSION = 2 };
enum { FUNCTION_NODE = 7 };
enum { GRAPH_NODE = 1, GRAPH_NAME = 2, GRAPH_INITIALIZER = 5, GRAPH_SPARSE_INITIALIZER = 15 };
enum { GRAPH_INPUT = 11, GRAPH_OUTPUT = 12, GRAPH_VALUE = 13 };
enum { NODE_OPERATOR = 4, NODE_ATTRIBUTE = 5 };
enum { ATTRIBUTE_NAME = 1, ATTRIBUTE_FLOAT = 2, ATTRIBUTE_INT = 3, ATTRIBUTE_TENSOR = 5 };
enum { ATTRIBUTE_GRAPH = 6, ATTRIBUTE_FLOATS = 7, ATTRIBUTE_INTS = 8, ATTRIBUTE_GRAPHS = 11 };
enum { TENSOR_DIMS = 1, TENSOR_ELEMENT = 2, TENSOR_STRING = 6, TENSOR_NAME = 8 };
enum { SPARSE_VALUES = 1, SPARSE_INDICES = 2 };
enum { VALUE_NAME = 1, VALUE_TYPE = 2 };
enum { TYPE_TENSOR = 1, TYPE_SEQUENCE = 4, TYPE_MAP = 5, TYPE_SPARSE = 8, TYPE_OPTIONAL = 9 };
enum { TYPE_ELEMENT = 1, TYPE_SHAPE = 2, SHAPE_DIM = 1, DIM_SIZE = 1, DIM_NAME = 2 };

typedef struct {
    const char *name;
    int bits;
} DataType;

/* By their numbers in TensorProto.DataType. */
static const DataType data_types[] = {
    {"undefined", 0},      {"float", 32},       {"uint8", 8},          {"int8", 8},
    {"uint16", 16},        {"int16", 16},       {"int32", 32},         {"int64", 64},
    {"string", 0},         {"bool", 8},         {"float16", 16},       {"double", 64},
    {"uint32", 32},        {"uint64", 64},      {"complex64", 64},     {"complex128", 128},
    {"bfloat16", 16},      {"float8e4m3fn", 8}, {"float8e4m3fnuz", 8}, {"float8e5m2", 8},
    {"float8e5m2fnuz", 8}, {"uint4", 4},        {"int4", 4},           {"float4e2m1", 4},
    {"float8e8m0", 8},     {"uint2", 2},        {"int2", 2},           {"float6e2m3", 6},
    {"float6e3m2", 6},
};

/* What exporters write for a dimension that they cannot name. Two of these need not be equal. */
static const char *const no_names[] = {"", "?", "*", "-1", "None", NULL};

typedef struct {
    Interface *interface;
    int depth;
    bool is_damaged;
    bool is_too_deep;
} Reader;

static bool next(Reader *reader, ProtoBytes *message, ProtoField *field)
{
    if (proto_next(message, field))
        return true;
    reader->is_damaged |= message->is_damaged;
    return false;
}

/* The next field of that number that is a string or a message. */
static bool next_of(Reader *reader, ProtoBytes *message, uint32_t number, ProtoField *field)
{
    while (next(reader, message, field))
        if (proto_is_bytes(field, number))
            return true;
    return false;
}

static ProtoField find(Reader *reader, ProtoBytes message, uint32_t number)
{
    ProtoField found = proto_find(&message, number);
    reader->is_damaged |= message.is_damaged;
    return found;
}

static char *find_text(Reader *reader, ProtoBytes message, uint32_t number)
{
    ProtoField field = find(reader, message, number);
    return proto_text(&field);
}

static bool is_text(ProtoBytes bytes, const char *text)
{
    return bytes.size == strlen(text) && memcmp(bytes.data, text, bytes.size) == 0;
}

static const DataType *data_type_of(uint64_t number)
{
    return &data_types[number < G_N_ELEMENTS(data_types) ? number : 0];
}

static Element element_of(uint64_t number)
{
    return number < G_N_ELEMENTS(data_types) ? element_from_onnx((int)number) : ELEMENT_UNKNOWN;
}

/* Multiplies a count by a field of dimensions. It is -1 from the first that cannot be right. */
static int64_t times_dims(int64_t count, ProtoBytes dims)
{
    uint64_t size = 0;
    while (count >= 0 && proto_next_number(&dims, PROTO_VARINT, &size))
        if (__builtin_mul_overflow(count, size, &count))
            return -1;
    return count;
}

/* The size follows from the type, wherever the values are kept. */
static void read_weights(Reader *reader, ProtoBytes tensor)
{
    int64_t count = 1;
    uint64_t number = 0;
    ProtoBytes rest = tensor;
    ProtoField field;
    while (next(reader, &rest, &field)) {
        if (field.number == TENSOR_DIMS)
            count = times_dims(count, field.bytes);
        else if (field.number == TENSOR_ELEMENT)
            number = field.value;
        else if (field.number == TENSOR_STRING)
            interface_note_weights(reader->interface, (int64_t)field.bytes.size, CHAR_BIT);
    }
    int bits = data_type_of(number)->bits;
    interface_note_weights(reader->interface, count, bits);
    onnx_place_note(reader->interface, tensor, count, bits);
    /* ONNX has no arithmetic on floats of 8 bits, so such weights are widened exactly. */
    if (bits > CHAR_BIT)
        interface_note_element(reader->interface, element_of(number));
}

static void read_constant_numbers(Reader *reader, const ProtoField *field)
{
    bool are_floats = field->number == ATTRIBUTE_FLOAT || field->number == ATTRIBUTE_FLOATS;
    bool are_ints = field->number == ATTRIBUTE_INT || field->number == ATTRIBUTE_INTS;
    if (are_floats) {
        interface_note_weights(reader->interface, (int64_t)field->bytes.size, CHAR_BIT);
        interface_note_element(reader->interface, ELEMENT_F32);
    }
    ProtoBytes numbers = field->bytes;
    uint64_t number = 0;
    while (are_ints && proto_next_number(&numbers, PROTO_VARINT, &number))
        interface_note_weights(reader->interface, sizeof(int64_t), CHAR_BIT);
}

static void read_constant(Reader *reader, ProtoBytes attribute)
{
    ProtoField field;
    while (next(reader, &attribute, &field)) {
        if (proto_is_bytes(&field, ATTRIBUTE_TENSOR))
            read_weights(reader, field.bytes);
        else
            read_constant_numbers(reader, &field);
    }
}

static void read_graph(Reader *reader, ProtoBytes graph);

static void read_attribute(Reader *reader, ProtoBytes attribute)
{
    ProtoBytes name = {0};
    uint64_t number = 0;
    ProtoField field;
    while (next(reader, &attribute, &field)) {
        if (field.number == ATTRIBUTE_NAME) {
            name = field.bytes;
        } else if (field.number == ATTRIBUTE_INT) {
            number = field.value;
        } else if (field.number == ATTRIBUTE_TENSOR) {
            ProtoField element = find(reader, field.bytes, TENSOR_ELEMENT);
            interface_note_element(reader->interface, element_of(element.value));
            onnx_place_note(reader->interface, field.bytes, 0, 0);
        } else if (field.number == ATTRIBUTE_GRAPH || field.number == ATTRIBUTE_GRAPHS) {
            read_graph(reader, field.bytes);
        }
    }
    FOR_EACH_WORD (names_a_type, WORDS("to", "dtype", "output_dtype", "output_datatype"))
        if (is_text(name, names_a_type))
            interface_note_element(reader->interface, element_of(number));
    /* At this level, ONNX Runtime's MatMulNBits rounds its input to 8 bits. */
    if (is_text(name, "accuracy_level") && number == 4)
        reader->interface->is_quantized = true;
}

static void read_node(Reader *reader, ProtoBytes node)
{
    ProtoBytes name = find(reader, node, NODE_OPERATOR).bytes;
    interface_note_operator(reader->interface, (const char *)name.data, name.size);
    ProtoField attribute;
    while (next_of(reader, &node, NODE_ATTRIBUTE, &attribute)) {
        if (is_text(name, "Constant"))
            read_constant(reader, attribute.bytes);
        else
            read_attribute(reader, attribute.bytes);
    }
}

/* Notes the element of a tensor, also of one inside sequences and optionals. */
static void read_value(Reader *reader, ProtoBytes value)
{
    ProtoBytes type = find(reader, value, VALUE_TYPE).bytes;
    ProtoField kind;
    while (next(reader, &type, &kind)) {
        if (kind.number == TYPE_SEQUENCE || kind.number == TYPE_OPTIONAL) {
            type = find(reader, kind.bytes, TYPE_ELEMENT).bytes;
        } else if (kind.number == TYPE_TENSOR) {
            ProtoField element = find(reader, kind.bytes, TYPE_ELEMENT);
            interface_note_element(reader->interface, element_of(element.value));
        }
    }
}

static void read_graph(Reader *reader, ProtoBytes graph)
{
    if (reader->depth == DEEPEST_NESTING) {
        reader->is_too_deep = true;
        return;
    }
    reader->depth++;
    ProtoField field;
    while (next(reader, &graph, &field)) {
        if (field.number == GRAPH_NODE) {
            read_node(reader, field.bytes);
        } else if (field.number == GRAPH_INITIALIZER) {
            read_weights(reader, field.bytes);
        } else if (field.number == GRAPH_SPARSE_INITIALIZER) {
            read_weights(reader, find(reader, field.bytes, SPARSE_VALUES).bytes);
            read_weights(reader, find(reader, field.bytes, SPARSE_INDICES).bytes);
        } else if (field.number >= GRAPH_INPUT && field.number <= GRAPH_VALUE) {
            read_value(reader, field.bytes);
        }
    }
    reader->depth--;
}

/* The importer takes a size of -1 for a dynamic one, and 0 for an empty tensor. */
static void read_dim(Reader *reader, ProtoBytes dim, Port *port, GString *declared)
{
    ProtoField size = find(reader, dim, DIM_SIZE);
    g_autofree char *name = find_text(reader, dim, DIM_NAME);
    bool is_fixed = size.number && (int64_t)size.value >= 0;
    bool is_named = !is_fixed && !g_strv_contains(no_names, name);
    if (is_fixed)
        g_string_append_printf(declared, "%" G_GUINT64_FORMAT, size.value);
    else
        g_string_append(declared, is_named ? name : "?");
    int axis = port->type.rank++;
    if (axis >= MOST_AXES)
        return;
    port->type.dims[axis] = is_fixed ? (int64_t)size.value : DYNAMIC;
    port->dim_names[axis] = is_named ? g_steal_pointer(&name) : NULL;
}

static void read_tensor_type(Reader *reader, ProtoBytes tensor, Port *port)
{
    uint64_t number = find(reader, tensor, TYPE_ELEMENT).value;
    ProtoField shape = find(reader, tensor, TYPE_SHAPE);
    GString *declared = g_string_new(data_type_of(number)->name);
    port->type.element = element_of(number);
    port->is_unranked = !shape.number;
    ProtoField dim;
    while (next_of(reader, &shape.bytes, SHAPE_DIM, &dim)) {
        g_string_append_c(declared, port->type.rank ? ',' : '[');
        read_dim(reader, dim.bytes, port, declared);
    }
    if (port->type.rank)
        g_string_append_c(declared, ']');
    if (port->type.rank > MOST_AXES)
        port->type = (TensorType){.element = ELEMENT_UNKNOWN};
    port->declared = g_string_free(declared, FALSE);
}

static const char *other_type_name(Reader *reader, ProtoBytes type)
{
    if (find(reader, type, TYPE_SEQUENCE).number)
        return "sequence";
    if (find(reader, type, TYPE_MAP).number)
        return "map";
    if (find(reader, type, TYPE_OPTIONAL).number)
        return "optional";
    return find(reader, type, TYPE_SPARSE).number ? "sparse_tensor" : "undefined";
}

static void add_port(Reader *reader, ProtoBytes value, GPtrArray *ports)
{
    Port *port = port_add(ports, find_text(reader, value, VALUE_NAME));
    ProtoBytes type = find(reader, value, VALUE_TYPE).bytes;
    ProtoField tensor = find(reader, type, TYPE_TENSOR);
    if (tensor.number)
        read_tensor_type(reader, tensor.bytes, port);
    else
        port->declared = g_strdup(other_type_name(reader, type));
}

/* Old exporters list each weight as an input too, which the importer then leaves out. */
static Function *read_function(Reader *reader, ProtoBytes graph)
{
    g_autoptr(GHashTable) weights = text_set_new();
    g_autoptr(GArray) inputs = g_array_new(FALSE, FALSE, sizeof(ProtoBytes));
    Function *function = function_new(find_text(reader, graph, GRAPH_NAME));
    ProtoField field;
    while (next(reader, &graph, &field)) {
        if (field.number == GRAPH_INITIALIZER)
            g_hash_table_add(weights, find_text(reader, field.bytes, TENSOR_NAME));
        else if (field.number == GRAPH_INPUT)
            g_array_append_val(inputs, field.bytes);
        else if (field.number == GRAPH_OUTPUT)
            add_port(reader, field.bytes, function->outputs);
    }
    for (guint i = 0; i < inputs->len; i++) {
        ProtoBytes input = g_array_index(inputs, ProtoBytes, i);
        g_autofree char *name = find_text(reader, input, VALUE_NAME);
        if (!g_hash_table_contains(weights, name))
            add_port(reader, input, function->inputs);
    }
    return function;
}

/* Gives whether the model names any opset. */
static bool read_opsets(Reader *reader, ProtoBytes model)
{
    bool has_any = false;
    ProtoField opset;
    while (next_of(reader, &model, MODEL_OPSET, &opset)) {
        ProtoBytes domain = find(reader, opset.bytes, OPSET_DOMAIN).bytes;
        uint64_t version = find(reader, opset.bytes, OPSET_VERSION).value;
        if (!has_any)
            reader->interface->first_opset = (int)MIN(version, INT_MAX);
        has_any = true;
        if (is_text(domain, "") || is_text(domain, "ai.onnx"))
            reader->interface->opset = (int)MIN(version, INT_MAX);
    }
    return has_any;
}

static void read_local_functions(Reader *reader, ProtoBytes model)
{
    ProtoField function;
    ProtoField node;
    while (next_of(reader, &model, MODEL_FUNCTION, &function))
        while (next_of(reader, &function.bytes, FUNCTION_NODE, &node))
            read_node(reader, node.bytes);
}

static bool read_model(Reader *reader, const char *path, ProtoBytes model, GError **error)
{
    uint64_t ir_version = find(reader, model, MODEL_IR_VERSION).value;
    ProtoField graph = find(reader, model, MODEL_GRAPH);
    bool has_graph = proto_is_bytes(&graph, MODEL_GRAPH);
    if (!ir_version && !has_graph)
        return fail(error, EINVAL, "%s is not an ONNX model; export the model as one", path);
    bool has_opsets = read_opsets(reader, model) || ir_version < FIRST_IR_WITH_OPSETS;
    read_graph(reader, graph.bytes);
    read_local_functions(reader, model);
    g_ptr_array_add(reader->interface->functions, read_function(reader, graph.bytes));
    if (reader->is_too_deep)
        return fail(error, EINVAL, "%s has graphs inside graphs, deeper than the limit of %d", path,
                    DEEPEST_NESTING);
    if (reader->is_damaged || !has_graph || !has_opsets)
        return fail(error, EINVAL,
                    "%s is not a whole ONNX model, but cut short or damaged; download or export it "
                    "again",
                    path);
    return true;
}

Interface *onnx_read(const char *path, const char *bytes, size_t size, GError **error)
{
    g_autoptr(Interface) interface = interface_new(FORMAT_ONNX);
    Reader reader = {.interface = interface};
    ProtoBytes model = {.data = (const uint8_t *)bytes, .size = size};
    if (!read_model(&reader, path, model, error))
        return NULL;
    interface_note_ports(interface);
    return g_steal_pointer(&interface);
}
