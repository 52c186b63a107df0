#include "targets/model/vmfb.h"

#include "core/base/elf.h"
#include "core/base/mapping.h"
#include "targets/model/isa.h"
#include "targets/model/mlir_function.h"
#include "targets/model/mlir_types.h"
#include "targets/model/reading.h"
#include "targets/model/vmfb_layout.h"

/* The type that a letter of a calling convention stands for. */
static const char *type_of_letter(char letter)
{
    switch (letter) {
    case 'i':
        return "i32";
    case 'I':
        return "i64";
    case 'f':
        return "f32";
    case 'F':
        return "f64";
    default:
        return "!vm.ref<?>";
    }
}

static void add_ports(GPtrArray *ports, const char *letters, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (letters[i] != 'v')
            mlir_type_port(port_add(ports, NULL), type_of_letter(letters[i]));
}

/* A convention such as `0rri_r` has a letter for each input and output, or `v` for none. */
static Function *read_convention(FlatBuffer *flat, FlatTable signature, const char *name)
{
    g_autofree char *convention = flat_text(flat, signature, SIGNATURE_CONVENTION);
    const char *inputs = *convention ? convention + 1 : convention;
    size_t count = strcspn(inputs, "_");
    const char *outputs = inputs[count] ? inputs + count + 1 : "";
    if (vmfb_takes_fences(flat, signature) && count >= FENCES)
        count -= FENCES;
    Function *function = function_new(g_strdup(name));
    add_ports(function->inputs, inputs, count);
    add_ports(function->outputs, outputs, strlen(outputs));
    function->lacks_types = true;
    return function;
}

/* The convention is what a call must follow, so a declaration counts only if it agrees. */
static Function *read_function(FlatBuffer *flat, FlatTable signature, const char *name)
{
    g_autoptr(Function) counted = read_convention(flat, signature, name);
    g_autofree char *declaration = vmfb_attribute(flat, signature, ABI_DECLARATION);
    g_autoptr(Function) declared = mlir_read_abi_declaration(name, declaration);
    bool agrees = declared && declared->inputs->len == counted->inputs->len &&
                  declared->outputs->len == counted->outputs->len;
    return agrees ? g_steal_pointer(&declared) : g_steal_pointer(&counted);
}

static void read_exports(Vmfb *module, Interface *interface)
{
    FlatBuffer *flat = &module->flat;
    FlatVector exports = flat_tables(flat, module->root, MODULE_EXPORTS);
    FlatVector signatures = flat_tables(flat, module->root, MODULE_SIGNATURES);
    for (size_t i = 0; i < exports.count && !flat->is_damaged; i++) {
        FlatTable export = flat_item(flat, exports, i);
        g_autofree char *name = flat_text(flat, export, EXPORT_NAME);
        size_t ordinal = flat_number(flat, export, EXPORT_ORDINAL, sizeof(uint32_t));
        FlatTable signature = flat_item(flat, signatures, ordinal);
        if (!function_is_added_by_iree(name))
            g_ptr_array_add(interface->functions, read_function(flat, signature, name));
    }
}

/* Gives whether the module has executables for a device. */
static bool read_imports(Vmfb *module, Interface *interface)
{
    FlatBuffer *flat = &module->flat;
    FlatVector imports = flat_tables(flat, module->root, MODULE_IMPORTS);
    bool has_executables = false;
    for (size_t i = 0; i < imports.count && !flat->is_damaged; i++) {
        g_autofree char *name = flat_text(flat, flat_item(flat, imports, i), IMPORT_NAME);
        interface->has_expectations |= g_str_has_prefix(name, "check.expect_");
        interface->needs_parameters |= g_str_has_prefix(name, "io_parameters.");
        has_executables |= g_str_has_prefix(name, "hal.executable.");
    }
    return has_executables;
}

/* Gives false if the bytes are not an executable. One for VMVX is itself a module. */
static bool note_executable(Interface *interface, const char *bytes, size_t size)
{
    if (vmfb_begins(bytes, size)) {
        list_add(interface->architectures, ANY_ARCHITECTURE);
        return true;
    }
    if (size < SELFMAG || memcmp(bytes, ELFMAG, SELFMAG) != 0)
        return false;
    Isa isa = isa_of_bytes(bytes, size);
    if (isa.arch)
        list_add(interface->architectures, isa.arch);
    interface->vector_bits = MAX(interface->vector_bits, isa.vector_bits);
    return true;
}

/* Constants follow the FlatBuffer. What it has inside itself is mostly names, for messages. */
static void read_data(Vmfb *module, Interface *interface)
{
    FlatBuffer *flat = &module->flat;
    FlatVector segments = flat_tables(flat, module->root, MODULE_DATA);
    for (size_t i = 0; i < segments.count && !flat->is_damaged; i++) {
        FlatTable segment = flat_item(flat, segments, i);
        FlatVector embedded = flat_bytes(flat, segment, DATA_EMBEDDED);
        note_executable(interface, flat->bytes + embedded.start, embedded.count);
        Segment external = vmfb_external_data(module, segment);
        if (!note_executable(interface, external.bytes, external.size))
            interface_note_weights(interface, (int64_t)external.size, CHAR_BIT);
    }
}

static bool read_module(const char *path, const char *bytes, size_t size, Interface *interface,
                        GError **error)
{
    if (!vmfb_begins(bytes, size))
        return fail(error, EINVAL, NOT_A_MODULE, path);
    Vmfb module = vmfb_open(bytes, size);
    interface->versions = vmfb_read_versions(&module);
    read_exports(&module, interface);
    if (!read_imports(&module, interface))
        list_add(interface->architectures, ANY_ARCHITECTURE);
    read_data(&module, interface);
    if (module.flat.is_damaged)
        return fail(error, EINVAL, NOT_A_WHOLE_MODULE, path);
    list_sort(interface->architectures);
    interface_note_ports(interface);
    return true;
}

Interface *vmfb_read(const char *path, const char *bytes, size_t size, GError **error)
{
    g_autoptr(Interface) interface = interface_new(FORMAT_MODULE);
    return read_module(path, bytes, size, interface, error) ? g_steal_pointer(&interface) : NULL;
}

Versions vmfb_versions(const char *path)
{
    g_autoptr(Mapping) file = mapping_open(path, NULL);
    if (!file || !vmfb_begins(file->bytes, file->size))
        return (Versions){0};
    Vmfb module = vmfb_open(file->bytes, file->size);
    Versions versions = vmfb_read_versions(&module);
    return module.flat.is_damaged ? (Versions){0} : versions;
}
