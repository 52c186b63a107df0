#include "targets/model/reading.h"

/* From the coarsest to the finest. */
static const Element floats[] = {
    ELEMENT_F8E5M2, ELEMENT_F8E5M2FNUZ, ELEMENT_F8E4M3FN, ELEMENT_F8E4M3FNUZ,
    ELEMENT_BF16,   ELEMENT_F16,        ELEMENT_F32,      ELEMENT_F64,
};

/* How the names begin of the operators that round to integers. Others, such as DequantizeLinear and
 * MatMulInteger, are given integers and are exact. */
static const char *const rounding_operators[] = {
    "DynamicQuantize", "QAttention", "QEmbedLayerNormalization", "QGemm", "QLinear", "QOrdered",
    "Quantize",        NULL,
};

static const char *const random_operators[] = {
    "Bernoulli", "Multinomial", "RandomNormal", "RandomUniform", NULL,
};

static const char *const convolving_operators[] = {"Conv", "QLinearConv", NULL};

static void port_free(void *data)
{
    Port *port = data;
    for (int axis = 0; axis < MOST_AXES; axis++)
        g_free(port->dim_names[axis]);
    g_free(port->declared);
    g_free(port->name);
    g_free(port);
}

Port *port_add(GPtrArray *ports, char *name)
{
    if (name && !*name)
        g_clear_pointer(&name, g_free);
    Port *port = g_new0(Port, 1);
    port->name = name ? name : g_strdup_printf("%u", ports->len);
    g_ptr_array_add(ports, port);
    return port;
}

Function *function_new(char *name)
{
    Function *function = g_new0(Function, 1);
    function->name = name;
    function->inputs = g_ptr_array_new_with_free_func(port_free);
    function->outputs = g_ptr_array_new_with_free_func(port_free);
    return function;
}

void function_free(Function *function)
{
    g_ptr_array_unref(function->inputs);
    g_ptr_array_unref(function->outputs);
    g_free(function->name);
    g_free(function);
}

bool function_is_added_by_iree(const char *name)
{
    return g_strv_contains(WORDS("__init", "__deinit", "__notify"), name) ||
           g_str_has_suffix(name, "$async");
}

Interface *interface_new(ModelFormat format)
{
    Interface *interface = g_new0(Interface, 1);
    interface->format = format;
    interface->functions = g_ptr_array_new_with_free_func((GDestroyNotify)function_free);
    interface->weights_files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    interface->scopes = list_new();
    interface->architectures = list_new();
    return interface;
}

void interface_free(Interface *interface)
{
    if (!interface)
        return;
    g_ptr_array_unref(interface->functions);
    g_hash_table_unref(interface->weights_files);
    g_ptr_array_unref(interface->scopes);
    g_ptr_array_unref(interface->architectures);
    g_free(interface);
}

void interface_note_element(Interface *interface, Element element)
{
    Element real = element_part(element);
    if (real == ELEMENT_F64)
        interface->uses_f64 = true;
    for (size_t i = 0; i < G_N_ELEMENTS(floats) && floats[i] != interface->narrowest; i++)
        if (floats[i] == real) {
            interface->narrowest = real;
            return;
        }
}

static bool begins_with_any(const char *name, size_t length, Words beginnings)
{
    FOR_EACH_WORD (beginning, beginnings) {
        if (!length || name[0] != beginning[0])
            continue;
        if (length >= strlen(beginning) && memcmp(name, beginning, strlen(beginning)) == 0)
            return true;
    }
    return false;
}

void interface_note_operator(Interface *interface, const char *name, size_t length)
{
    if (begins_with_any(name, length, rounding_operators))
        interface->is_quantized = true;
    if (begins_with_any(name, length, random_operators))
        interface->is_random = true;
    if (begins_with_any(name, length, convolving_operators))
        interface->has_convolutions = true;
}

void interface_note_weights(Interface *interface, int64_t count, int bits_each)
{
    int64_t bits = 0;
    if (count < 0 || __builtin_mul_overflow(count, bits_each, &bits))
        return;
    int64_t bytes = bits / CHAR_BIT + (bits % CHAR_BIT != 0);
    interface->weights_size += MIN(bytes, INT64_MAX - interface->weights_size);
}

void interface_note_weights_file(Interface *interface, const char *name, int64_t least_size)
{
    const int64_t *known = g_hash_table_lookup(interface->weights_files, name);
    if (!known || *known < least_size)
        g_hash_table_insert(interface->weights_files, g_strdup(name),
                            g_memdup2(&least_size, sizeof least_size));
}

static void note_ports(Interface *interface, const GPtrArray *ports)
{
    FOR_EACH (const Port, port, ports) {
        interface_note_element(interface, port->type.element);
        if (element_part(port->type.element) == ELEMENT_F64)
            interface->has_f64 = true;
    }
}

void interface_note_ports(Interface *interface)
{
    FOR_EACH (const Function, function, interface->functions) {
        note_ports(interface, function->inputs);
        note_ports(interface, function->outputs);
    }
}
