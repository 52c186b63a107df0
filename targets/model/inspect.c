#include "targets/model/inspect.h"

#include "core/base/text.h"
#include "core/store/hash_memory.h"
#include "targets/model/dims.h"
#include "targets/model/model.h"

#define LONGEST_SHOWN 200
#define UNKNOWN "unknown"

static const char *const format_names[] = {
    [FORMAT_ONNX] = "onnx",
    [FORMAT_MLIR] = "mlir",
    [FORMAT_MLIR_BYTECODE] = "mlirbc",
    [FORMAT_MODULE] = "vmfb",
};

/* A size; the name that --dim takes; or null for an output's that has no name. */
static Json *describe_dim(const Port *port, int axis, bool is_input)
{
    if (port->type.dims[axis] != DYNAMIC)
        return json_integer(port->type.dims[axis]);
    g_autofree char *name = is_input ? dim_name(port, axis) : g_strdup(port->dim_names[axis]);
    return json_text(name);
}

static Json *describe_port(const Port *port, bool is_input)
{
    bool has_element = port->type.element != ELEMENT_UNKNOWN;
    bool has_shape = has_element ? !port->is_unranked && !port->is_scalar : port->type.rank > 0;
    g_autoptr(Json) shape = has_shape ? json_array() : NULL;
    for (int axis = 0; axis < port->type.rank; axis++)
        json_array_append_new(shape, describe_dim(port, axis, is_input));
    Json *described = json_object();
    json_set_text(described, "name", port->name);
    json_set_text(described, "element", has_element ? element_name(port->type.element) : NULL);
    json_set_value(described, "shape", shape);
    json_set_text(described, "declared", port->declared);
    return described;
}

static Json *describe_ports(const GPtrArray *ports, bool are_inputs)
{
    Json *described = json_array();
    FOR_EACH (const Port, port, ports)
        json_array_append_new(described, describe_port(port, are_inputs));
    return described;
}

static Json *describe_function(const Function *function)
{
    Json *described = json_object();
    json_set_text(described, "name", function->name);
    json_object_set_new(described, "inputs", describe_ports(function->inputs, true));
    json_object_set_new(described, "outputs", describe_ports(function->outputs, false));
    return described;
}

static char *architecture_text(const Interface *module)
{
    return module->architectures->len ? list_join(module->architectures, ", ") : g_strdup(UNKNOWN);
}

static void describe_module(const Interface *module, Json *described)
{
    g_autofree char *architecture = architecture_text(module);
    g_autofree char *needs = versions_text(module->versions);
    g_autoptr(List) releases = versions_list_releases(module->versions);
    json_set_text(described, "architecture", architecture);
    json_set_int(described, "vector_bits", module->vector_bits);
    json_set_text(described, "needs", needs);
    json_set_words(described, "releases", list_words(releases));
}

static void show_json(const Interface *interface, const char *types_from, GString *out)
{
    g_autoptr(Json) functions = json_array();
    FOR_EACH (const Function, function, interface->functions)
        json_array_append_new(functions, describe_function(function));
    g_autoptr(Json) opset = interface->opset ? json_integer(interface->opset) : NULL;
    g_autoptr(Json) described = json_object();
    json_set_text(described, "format", format_names[interface->format]);
    json_set_value(described, "opset", opset);
    json_set_int(described, "weights_size", interface->weights_size);
    json_set_bool(described, "needs_parameters", interface->needs_parameters);
    if (interface->format == FORMAT_MODULE) {
        describe_module(interface, described);
    } else {
        json_set_words(described, "scopes", list_words(interface->scopes));
        json_set_bool(described, "quantized", interface->is_quantized);
    }
    json_set_optional_text(described, "types_from", types_from);
    json_set_value(described, "functions", functions);
    json_append(out, described, JSON_INDENT(2) | JSON_ENSURE_ASCII);
}

static void append_safely(GString *out, const char *text)
{
    g_autofree char *shown = text_one_line(text, LONGEST_SHOWN);
    g_string_append(out, shown);
}

static void append_shape(GString *row, const Port *port, bool is_input)
{
    g_string_append_c(row, '[');
    for (int axis = 0; axis < port->type.rank; axis++) {
        g_autoptr(Json) dim = describe_dim(port, axis, is_input);
        g_string_append(row, axis ? ", " : "");
        if (json_is_integer(dim))
            g_string_append_printf(row, "%" JSON_INTEGER_FORMAT, json_integer_value(dim));
        else
            append_safely(row, json_is_string(dim) ? json_string_value(dim) : "?");
    }
    g_string_append_c(row, ']');
}

static void append_type(GString *row, const Function *function, const Port *port, bool is_input)
{
    if (port->type.element == ELEMENT_UNKNOWN) {
        append_safely(row, function->lacks_types ? "(the module omits its type)" : port->declared);
        return;
    }
    g_string_append_printf(row, "%s ", element_name(port->type.element));
    if (port->is_scalar || port->is_unranked)
        g_string_append(row, port->is_scalar ? "scalar" : "of any shape");
    else
        append_shape(row, port, is_input);
}

static void add_rows(List *rows, const Function *function, bool are_inputs)
{
    FOR_EACH (const Port, port, are_inputs ? function->inputs : function->outputs) {
        GString *row = g_string_new(are_inputs ? "  input\t" : "  output\t");
        append_safely(row, port->name);
        g_string_append_c(row, '\t');
        append_type(row, function, port, are_inputs);
        g_ptr_array_add(rows, g_string_free(row, FALSE));
    }
}

static void show_safely(GString *out, const char *key, const char *value)
{
    g_string_append_printf(out, "%s ", key);
    append_safely(out, value);
    g_string_append_c(out, '\n');
}

static void show_function(const Function *function, GString *out)
{
    show_safely(out, "function", function->name);
    g_autoptr(List) rows = list_new();
    add_rows(rows, function, true);
    add_rows(rows, function, false);
    text_table(out, rows);
}

static void show_module(const Interface *module, GString *out)
{
    g_autofree char *architecture = architecture_text(module);
    text_pair(out, "architecture", architecture);
    if (module->vector_bits)
        text_pairf(out, "vectors", "%d bits or more", module->vector_bits);
    else if (strstr(architecture, "riscv"))
        text_pair(out, "vectors", "none");
    g_autofree char *needs = versions_text(module->versions);
    g_autoptr(List) releases = versions_list_releases(module->versions);
    g_autofree char *listed = list_join(releases, ", ");
    text_pair(out, "needs", needs);
    if (releases->len)
        text_pairf(out, "releases", "%s%s", listed, versions_caveat(module->versions));
    else
        text_pair(out, "releases", "none that merlinfs knows");
}

static void show_parameters(const Interface *interface, GString *out)
{
    if (interface->needs_parameters && !interface->scopes->len)
        text_pair(out, "parameters", "needed, as --parameters [SCOPE=]FILE");
    FOR_EACH (const char, scope, interface->scopes) {
        g_autofree char *option =
            g_strconcat("needed, as --parameters ", scope, *scope ? "=" : "", "FILE", NULL);
        show_safely(out, "parameters", option);
    }
}

static void show_text(const Interface *interface, const char *types_from, GString *out)
{
    g_autofree char *weights = g_format_size((guint64)interface->weights_size);
    g_autoptr(GString) plain = g_string_new(weights);
    g_string_replace(plain, NO_BREAK_SPACE, " ", 0);
    text_pair(out, "format", format_names[interface->format]);
    if (interface->opset)
        text_pairf(out, "opset", "%d", interface->opset);
    text_pair(out, "weights", plain->str);
    show_parameters(interface, out);
    if (interface->is_quantized)
        text_pair(out, "quantized", "yes");
    if (interface->format == FORMAT_MODULE)
        show_module(interface, out);
    if (types_from)
        show_safely(out, "types_from", types_from);
    FOR_EACH (const Function, function, interface->functions)
        show_function(function, out);
}

static void share_ports(GPtrArray **ports, GPtrArray *others)
{
    g_ptr_array_unref(*ports);
    *ports = g_ptr_array_ref(others);
}

static bool lacks_any_types(const Interface *interface)
{
    FOR_EACH (const Function, function, interface->functions)
        if (function->lacks_types)
            return true;
    return false;
}

/* A module from ONNX or Torch omits its types, but a compile leaves its MLIR beside it. Gives that
 * file's name if it had any of them. */
static char *take_types_from_source(const Workspace *ws, const char *path, Interface *module)
{
    if (!lacks_any_types(module))
        return NULL;
    g_autofree char *beside = model_source_beside(path);
    g_autoptr(Interface) source = interface_read(ws, beside, NULL);
    if (!source)
        return NULL;
    bool had_any = false;
    FOR_EACH (Function, function, module->functions) {
        Function *original = interface_find_original(source, function);
        if (!function->lacks_types || !original)
            continue;
        share_ports(&function->inputs, original->inputs);
        share_ports(&function->outputs, original->outputs);
        function->lacks_types = false;
        had_any = true;
    }
    return had_any ? g_path_get_basename(beside) : NULL;
}

/* A dry run also checks a line that is written to the tree, so it does nothing slow. */
static bool inspect(const Args *args, GString *out, GError **error)
{
    g_autofree char *path = model_choose_file(arg_text(args, "model"), error);
    if (!path)
        return false;
    bool is_dry_run = arg_flag(args, "dry-run");
    if (is_dry_run)
        g_string_append_printf(out, "would read %s\n", path);
    if (is_dry_run && !interface_is_quick(args->ws, path))
        return true;
    if (!is_dry_run && !arg_flag(args, "no-cache"))
        hash_memory_open(args->ws);
    g_autoptr(Interface) interface = interface_read(args->ws, path, error);
    if (!interface)
        return false;
    if (!interface->functions->len)
        return fail(error, EINVAL, "%s has no public function; name a model that has one", path);
    if (is_dry_run)
        return true;
    g_autofree char *types_from = take_types_from_source(args->ws, path, interface);
    if (arg_flag(args, "json"))
        show_json(interface, types_from, out);
    else
        show_text(interface, types_from, out);
    return true;
}

static const Option options[] = {
    {"model", OPTION_INPUT, POSITIONAL | REQUIRED, "MODEL",
     "a .onnx, .mlir, .mlirbc or .vmfb file, or a model's directory", .make_real = model_find},
    {"json", OPTION_FLAG, .help = "for a program"},
    {0},
};

static const Operation operations[] = {
    {"inspect",
     "Show a model's functions, inputs, outputs and size",
     "inspect/in",
     OP_WRITE | OP_REHEARSES,
     {options},
     .answer = inspect},
    {0},
};

static const View views[] = {
    {"inspect", "Write a model's path to `in`, and read the answer from `log`"},
    {0},
};

const Subject inspect_subject = {.operations = operations, .views = views};
