#include "targets/model/mlir_note.h"

#include "core/store/cache.h"
#include "targets/model/mlir_types.h"
#include "targets/model/reading.h"

/* Another version of merlinfs may read the same file better. */
static Hash key_of(const Hash *content)
{
    g_autofree char *text = g_strconcat("interface 2 " MERLINFS_VERSION " ", content->hex, NULL);
    return hash_text(text);
}

/* A model's names may have any bytes, and JSON's strings may not. */
static Json *escaped(const char *text)
{
    g_autofree char *ascii = g_strescape(text, NULL);
    return json_string(ascii);
}

static char *unescaped(const Json *text)
{
    return g_strcompress(json_is_string(text) ? json_string_value(text) : "");
}

static Json *pack_ports(const GPtrArray *ports)
{
    Json *packed = json_array();
    FOR_EACH (const Port, port, ports)
        json_array_append_new(packed,
                              json_pack("[oo]", escaped(port->name), escaped(port->declared)));
    return packed;
}

static void unpack_ports(const Json *packed, GPtrArray *ports)
{
    for (size_t i = 0; i < json_array_size(packed); i++) {
        const Json *pair = json_array_get(packed, i);
        g_autofree char *declared = unescaped(json_array_get(pair, 1));
        mlir_type_port(port_add(ports, unescaped(json_array_get(pair, 0))), declared);
    }
}

static Json *pack_function(const Function *function)
{
    Json *packed = json_object();
    json_object_set_new(packed, "name", escaped(function->name));
    json_object_set_new(packed, "inputs", pack_ports(function->inputs));
    json_object_set_new(packed, "outputs", pack_ports(function->outputs));
    return packed;
}

static Function *unpack_function(const Json *packed)
{
    Function *function = function_new(unescaped(json_object_get(packed, "name")));
    unpack_ports(json_object_get(packed, "inputs"), function->inputs);
    unpack_ports(json_object_get(packed, "outputs"), function->outputs);
    return function;
}

void mlir_note_keep(const Workspace *ws, const Hash *content, const Interface *interface)
{
    g_autoptr(Json) functions = json_array();
    FOR_EACH (const Function, function, interface->functions)
        json_array_append_new(functions, pack_function(function));
    g_autoptr(Json) scopes = json_array();
    FOR_EACH (const char, scope, interface->scopes)
        json_array_append_new(scopes, escaped(scope));

    g_autoptr(Json) note = json_object();
    json_set_value(note, "functions", functions);
    json_set_value(note, "scopes", scopes);
    json_set_bool(note, "is_bytecode", interface->format == FORMAT_MLIR_BYTECODE);
    json_set_int(note, "opset", interface->opset);
    json_set_int(note, "weights_size", interface->weights_size);
    json_set_bool(note, "uses_f64", interface->uses_f64);
    json_set_bool(note, "is_quantized", interface->is_quantized);
    json_set_bool(note, "has_convolutions", interface->has_convolutions);
    json_set_bool(note, "is_random", interface->is_random);
    json_set_bool(note, "has_expectations", interface->has_expectations);
    json_set_text(note, "narrowest", element_name(interface->narrowest));

    g_autoptr(GString) text = g_string_new(NULL);
    json_append(text, note, JSON_COMPACT);
    Hash key = key_of(content);
    cache_keep_note(ws, &key, text->str);
}

static bool is_set(const Json *note, const char *key)
{
    return json_is_true(json_object_get(note, key));
}

Interface *mlir_note_recall(const Workspace *ws, const Hash *content)
{
    Hash key = key_of(content);
    g_autofree char *text = cache_recall_note(ws, &key);
    g_autoptr(Json) note = text ? json_loads(text, 0, NULL) : NULL;
    if (!note)
        return NULL;
    Interface *interface =
        interface_new(is_set(note, "is_bytecode") ? FORMAT_MLIR_BYTECODE : FORMAT_MLIR);
    interface->opset = (int)json_get_int(note, "opset");
    interface->weights_size = json_get_int(note, "weights_size");
    interface->uses_f64 = is_set(note, "uses_f64");
    interface->is_quantized = is_set(note, "is_quantized");
    interface->has_convolutions = is_set(note, "has_convolutions");
    interface->is_random = is_set(note, "is_random");
    interface->has_expectations = is_set(note, "has_expectations");
    interface->narrowest = element_from_name(json_get_text(note, "narrowest"));

    const Json *functions = json_object_get(note, "functions");
    for (size_t i = 0; i < json_array_size(functions); i++)
        g_ptr_array_add(interface->functions, unpack_function(json_array_get(functions, i)));
    const Json *scopes = json_object_get(note, "scopes");
    for (size_t i = 0; i < json_array_size(scopes); i++)
        g_ptr_array_add(interface->scopes, unescaped(json_array_get(scopes, i)));
    interface->needs_parameters = interface->scopes->len > 0;
    interface_note_ports(interface);
    return interface;
}
