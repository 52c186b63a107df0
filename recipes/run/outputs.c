#include "recipes/run/outputs.h"

#include "targets/tensor/files.h"

/* IREE writes no .npy of a type that NumPy lacks, so those come as bare bytes. */
static bool comes_as_npy(const Function *function, const Port *port)
{
    return function->lacks_types || port->is_scalar || element_is_in_numpy(port->type.element);
}

Words outputs_file_names(Plan *plan, const FunctionCall *call)
{
    List *names = plan_list(plan);
    const GPtrArray *ports = call->function ? call->function->outputs : NULL;
    FOR_EACH (const Port, port, ports)
        list_addf(names, "output%u.%s", port_index,
                  comes_as_npy(call->function, port) ? "npy" : "bin");
    return list_words(names);
}

/* Gives the first dynamic dimension the size with which the type has that many values. */
static TensorType fill_dimension(TensorType type, int64_t count)
{
    for (int axis = 0; axis < type.rank; axis++) {
        if (type.dims[axis] != DYNAMIC)
            continue;
        type.dims[axis] = 1;
        int64_t others = tensor_type_count(&type);
        type.dims[axis] = others > 0 ? count / others : DYNAMIC;
        break;
    }
    return type;
}

/* The first of the declared and the expected shape that has that many values, else a row. */
static TensorType type_of_bytes(const Port *port, const Tensor *expected, size_t size)
{
    Element element = port->type.element == ELEMENT_UNKNOWN ? ELEMENT_U8 : port->type.element;
    int64_t count = (int64_t)(size / element_size(element));
    TensorType type = {.rank = 1, .dims = {count}};
    TensorType declared = fill_dimension(port->type, count);
    if (tensor_type_count(&declared) == count)
        type = declared;
    else if (expected && tensor_type_count(&expected->type) == count)
        type = expected->type;
    type.element = element;
    return type;
}

static Tensor *from_bytes(const Port *port, GBytes *file, const Tensor *expected)
{
    TensorType type = type_of_bytes(port, expected, g_bytes_get_size(file));
    size_t size = (size_t)tensor_type_count(&type) * element_size(type.element);
    return tensor_new(&type, g_bytes_new_from_bytes(file, 0, size));
}

/* IREE drops the sign of the integers that ONNX and Torch declare. */
static void take_declaration(const Port *port, Tensor *tensor)
{
    Element written = tensor->type.element;
    Element declared = port->type.element;
    bool is_integer = declared != ELEMENT_UNKNOWN && !element_is_float(declared);
    if (is_integer && !element_is_float(written) && element_size(declared) == element_size(written))
        tensor->type.element = declared;
    g_free(tensor->name);
    tensor->name = g_strdup(port->name);
}

bool outputs_take_declarations(const FunctionCall *call, const GPtrArray *tensors, GError **error)
{
    const GPtrArray *ports = call->function->outputs;
    if (tensors->len != ports->len)
        return fail(error, EINVAL, "the module gave %u outputs, where %s declares %u", tensors->len,
                    call->function->name, ports->len);
    FOR_EACH (Tensor, tensor, tensors)
        take_declaration(ports->pdata[tensor_index], tensor);
    return true;
}

GPtrArray *outputs_from_files(const FunctionCall *call, const GPtrArray *files,
                              const GPtrArray *expected, GError **error)
{
    g_autoptr(GPtrArray) tensors = tensors_new();
    FOR_EACH (GBytes, file, files) {
        const Port *port = call->function->outputs->pdata[file_index];
        Tensor *tensor = comes_as_npy(call->function, port)
                             ? tensor_from_npy(file, error)
                             : from_bytes(port, file, array_item(expected, file_index));
        if (!tensor) {
            g_prefix_error(error, "cannot read the output %.100s: ", port->name);
            return NULL;
        }
        take_declaration(port, tensor);
        g_ptr_array_add(tensors, tensor);
    }
    return g_steal_pointer(&tensors);
}
