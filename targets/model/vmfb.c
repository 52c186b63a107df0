#include "targets/model/vmfb.h"

#include "core/base/elf.h"
#include "targets/model/flatbuffer.h"
#include "targets/model/isa.h"
#include "targets/model/mlir_function.h"
#include "targets/model/mlir_types.h"
#include "targets/model/reading.h"

#define ZIP_MAGIC "PK\3\4"
#define IDENTIFIER "IREE"
#define WORD sizeof(uint32_t)
#define DATA_ALIGNMENT 64
#define FENCES 2 /* which follow the inputs of a function of the model `coarse-fences` */

/* The places in the header of a zip file's first member. */
enum { ZIP_NAME_LENGTH = 26, ZIP_EXTRA_LENGTH = 28, ZIP_NAME = 30 };

/* The numbers of the fields in IREE's bytecode_module_def.fbs. */
enum { MODULE_DEPENDENCIES = 5, MODULE_IMPORTS, MODULE_EXPORTS, MODULE_SIGNATURES, MODULE_DATA };
enum { MODULE_BYTECODE_VERSION = 13 };
enum { DEPENDENCY_NAME, DEPENDENCY_VERSION };
enum { IMPORT_NAME };
enum { EXPORT_NAME, EXPORT_ORDINAL };
enum { SIGNATURE_CONVENTION, SIGNATURE_ATTRIBUTES };
enum { ATTRIBUTE_KEY, ATTRIBUTE_VALUE };
enum { DATA_EMBEDDED = 2, DATA_OFFSET, DATA_LENGTH };

typedef struct {
    FlatBuffer flat;
    FlatTable root;
    const char *data; /* what follows the FlatBuffer */
    size_t data_size;
} Module;

static bool has_at(const char *bytes, size_t size, size_t at, const char *text)
{
    return size >= at + strlen(text) && memcmp(bytes + at, text, strlen(text)) == 0;
}

/* Where the FlatBuffer's size is. */
static size_t find_start(const char *bytes, size_t size)
{
    if (!has_at(bytes, size, 0, ZIP_MAGIC))
        return 0;
    FlatBuffer file = {.bytes = bytes, .size = size};
    return ZIP_NAME + flat_number_at(&file, ZIP_NAME_LENGTH, sizeof(uint16_t)) +
           flat_number_at(&file, ZIP_EXTRA_LENGTH, sizeof(uint16_t));
}

bool vmfb_begins(const char *bytes, size_t size)
{
    return has_at(bytes, size, find_start(bytes, size) + 2 * WORD, IDENTIFIER);
}

/* For bytes that begin as a module does. */
static Module module_open(const char *bytes, size_t size)
{
    FlatBuffer file = {.bytes = bytes, .size = size};
    size_t start = find_start(bytes, size) + WORD;
    size_t end = start + flat_number_at(&file, start - WORD, WORD);
    size_t data_start = MIN(size, (end + DATA_ALIGNMENT - 1) / DATA_ALIGNMENT * DATA_ALIGNMENT);
    Module module = {
        .flat = {.bytes = bytes + start, .size = MIN(end, size) - start, .is_damaged = end > size},
        .data = bytes + data_start,
        .data_size = size - data_start,
    };
    module.root = flat_root(&module.flat);
    return module;
}

/* The first of the tables whose first field is that name; or 0. */
static FlatTable find_named(FlatBuffer *flat, FlatVector tables, const char *name)
{
    for (size_t i = 0; i < tables.count; i++) {
        FlatTable table = flat_item(flat, tables, i);
        g_autofree char *own = flat_text(flat, table, 0);
        if (streq(own, name))
            return table;
    }
    return 0;
}

static FlatTable find_dependency(Module *module, const char *name)
{
    FlatVector dependencies = flat_tables(&module->flat, module->root, MODULE_DEPENDENCIES);
    return find_named(&module->flat, dependencies, name);
}

static Versions read_versions(Module *module)
{
    FlatBuffer *flat = &module->flat;
    FlatTable hal = find_dependency(module, "hal");
    return (Versions){
        .bytecode = (uint32_t)flat_number(flat, module->root, MODULE_BYTECODE_VERSION, WORD),
        .hal = hal ? (uint32_t)flat_number(flat, hal, DEPENDENCY_VERSION, WORD) : NO_HAL,
    };
}

static char *find_attribute(FlatBuffer *flat, FlatTable signature, const char *key)
{
    FlatVector attributes = flat_tables(flat, signature, SIGNATURE_ATTRIBUTES);
    return flat_text(flat, find_named(flat, attributes, key), ATTRIBUTE_VALUE);
}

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
    g_autofree char *model = find_attribute(flat, signature, "iree.abi.model");
    const char *inputs = *convention ? convention + 1 : convention;
    size_t count = strcspn(inputs, "_");
    const char *outputs = inputs[count] ? inputs + count + 1 : "";
    if (streq(model, "coarse-fences") && count >= FENCES)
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
    g_autofree char *declaration = find_attribute(flat, signature, ABI_DECLARATION);
    g_autoptr(Function) declared = mlir_read_abi_declaration(name, declaration);
    bool agrees = declared && declared->inputs->len == counted->inputs->len &&
                  declared->outputs->len == counted->outputs->len;
    return agrees ? g_steal_pointer(&declared) : g_steal_pointer(&counted);
}

static void read_exports(Module *module, Interface *interface)
{
    FlatBuffer *flat = &module->flat;
    FlatVector exports = flat_tables(flat, module->root, MODULE_EXPORTS);
    FlatVector signatures = flat_tables(flat, module->root, MODULE_SIGNATURES);
    for (size_t i = 0; i < exports.count && !flat->is_damaged; i++) {
        FlatTable export = flat_item(flat, exports, i);
        g_autofree char *name = flat_text(flat, export, EXPORT_NAME);
        size_t ordinal = flat_number(flat, export, EXPORT_ORDINAL, WORD);
        FlatTable signature = flat_item(flat, signatures, ordinal);
        if (!function_is_added_by_iree(name))
            g_ptr_array_add(interface->functions, read_function(flat, signature, name));
    }
}

/* Gives whether the module has executables for a device. */
static bool read_imports(Module *module, Interface *interface)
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
    if (!has_at(bytes, size, 0, ELFMAG))
        return false;
    Isa isa = isa_of_bytes(bytes, size);
    if (isa.arch)
        list_add(interface->architectures, isa.arch);
    interface->vector_bits = MAX(interface->vector_bits, isa.vector_bits);
    return true;
}

/* Constants follow the FlatBuffer. What it has inside itself is mostly names, for messages. */
static void read_data(Module *module, Interface *interface)
{
    FlatBuffer *flat = &module->flat;
    FlatVector segments = flat_tables(flat, module->root, MODULE_DATA);
    for (size_t i = 0; i < segments.count && !flat->is_damaged; i++) {
        FlatTable segment = flat_item(flat, segments, i);
        FlatVector embedded = flat_bytes(flat, segment, DATA_EMBEDDED);
        note_executable(interface, flat->bytes + embedded.start, embedded.count);
        uint64_t offset = flat_number(flat, segment, DATA_OFFSET, sizeof offset);
        uint64_t length = flat_number(flat, segment, DATA_LENGTH, sizeof length);
        if (offset > module->data_size || length > module->data_size - offset)
            flat->is_damaged = true;
        else if (!note_executable(interface, module->data + offset, length))
            interface_note_weights(interface, (int64_t)length, CHAR_BIT);
    }
}

static bool read_module(const char *path, const char *bytes, size_t size, Interface *interface,
                        GError **error)
{
    if (!vmfb_begins(bytes, size))
        return fail(error, EINVAL, "%s is not a module of IREE's; `compile` makes one", path);
    Module module = module_open(bytes, size);
    interface->versions = read_versions(&module);
    read_exports(&module, interface);
    if (!read_imports(&module, interface))
        list_add(interface->architectures, ANY_ARCHITECTURE);
    read_data(&module, interface);
    if (module.flat.is_damaged)
        return fail(error, EINVAL,
                    "%s is not a whole module, but cut short or damaged; copy or compile it again",
                    path);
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
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, NULL);
    if (!file)
        return (Versions){0};
    const char *bytes = g_mapped_file_get_contents(file);
    size_t size = g_mapped_file_get_length(file);
    if (!vmfb_begins(bytes, size))
        return (Versions){0};
    Module module = module_open(bytes, size);
    Versions versions = read_versions(&module);
    return module.flat.is_damaged ? (Versions){0} : versions;
}
