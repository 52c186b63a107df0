#include "recipes/player/host/module.h"

#include "core/base/files.h"
#include "targets/model/vmfb.h"

#define IMPORT_IS_OPTIONAL 2
#define LONGEST_TEXT 16384 /* of a name or a convention */

/* The places in a FunctionDescriptor. */
enum { CODE_OFFSET = 0, CODE_LENGTH = 4, NUMBERS = 16, OBJECTS = 18, DESCRIPTOR_SIZE = 20 };

static void convention_clear(Convention *convention)
{
    g_free(convention->arguments);
    g_free(convention->results);
}

static void routine_free(void *data)
{
    Routine *routine = data;
    convention_clear(&routine->convention);
    g_free(routine);
}

static void import_free(void *data)
{
    Import *import = data;
    convention_clear(&import->convention);
    g_free(import->name);
    g_free(import);
}

void module_free(Module *module)
{
    g_hash_table_unref(module->exports);
    g_ptr_array_unref(module->routines);
    g_ptr_array_unref(module->imports);
    g_ptr_array_unref(module->segments);
    g_bytes_unref(module->file);
    g_free(module);
}

/* In a damaged file, thousands of tables may point to one long text. */
static char *read_text(FlatBuffer *flat, FlatTable table, int field)
{
    flat->is_damaged |= flat_bytes(flat, table, field).count > LONGEST_TEXT;
    return flat->is_damaged ? g_strdup("") : flat_text(flat, table, field);
}

static char *copy_letters(const char *letters, size_t count)
{
    return g_strndup(letters, *letters == 'v' ? 0 : count);
}

/* It is written as `0rri_r`, with `v` for no values. */
static Convention read_convention(FlatBuffer *flat, FlatTable signature)
{
    g_autofree char *text = read_text(flat, signature, SIGNATURE_CONVENTION);
    const char *arguments = *text ? text + 1 : text;
    size_t count = strcspn(arguments, "_");
    const char *results = arguments[count] ? arguments + count + 1 : "";
    flat->is_damaged |= strspn(text, "0_viIfFrCD") != strlen(text);
    return (Convention){.arguments = copy_letters(arguments, count),
                        .results = copy_letters(results, strlen(results))};
}

static void read_routines(Module *module, FlatBuffer *flat, FlatTable root)
{
    FlatVector descriptors = flat_structs(flat, root, MODULE_DESCRIPTORS, DESCRIPTOR_SIZE);
    FlatVector signatures = flat_tables(flat, root, MODULE_SIGNATURES);
    FlatVector code = flat_bytes(flat, root, MODULE_BYTECODE);
    for (size_t i = 0; i < descriptors.count && !flat->is_damaged; i++) {
        size_t at = descriptors.start + i * DESCRIPTOR_SIZE;
        uint64_t offset = flat_number_at(flat, at + CODE_OFFSET, sizeof(uint32_t));
        uint64_t length = flat_number_at(flat, at + CODE_LENGTH, sizeof(uint32_t));
        if (offset + length > code.count) {
            flat->is_damaged = true;
            return;
        }
        Routine *routine = g_new(Routine, 1);
        *routine = (Routine){
            .ordinal = i,
            .signature = flat_item(flat, signatures, i),
            .code = {.bytes = flat->bytes + code.start + offset, .size = length},
            .number_count = (unsigned)flat_number_at(flat, at + NUMBERS, sizeof(uint16_t)),
            .object_count = (unsigned)flat_number_at(flat, at + OBJECTS, sizeof(uint16_t)),
        };
        routine->convention = read_convention(flat, routine->signature);
        g_ptr_array_add(module->routines, routine);
    }
}

static void read_imports(Module *module, FlatBuffer *flat, FlatTable root)
{
    FlatVector imports = flat_tables(flat, root, MODULE_IMPORTS);
    for (size_t i = 0; i < imports.count && !flat->is_damaged; i++) {
        FlatTable table = flat_item(flat, imports, i);
        Import *import = g_new0(Import, 1);
        import->name = read_text(flat, table, IMPORT_NAME);
        import->convention = read_convention(flat, flat_table(flat, table, IMPORT_SIGNATURE));
        import->is_optional =
            flat_number(flat, table, IMPORT_FLAGS, sizeof(uint32_t)) & IMPORT_IS_OPTIONAL;
        g_ptr_array_add(module->imports, import);
    }
}

static void read_exports(Module *module, FlatBuffer *flat, FlatTable root)
{
    FlatVector exports = flat_tables(flat, root, MODULE_EXPORTS);
    for (size_t i = 0; i < exports.count && !flat->is_damaged; i++) {
        FlatTable table = flat_item(flat, exports, i);
        guint ordinal = (guint)flat_number(flat, table, EXPORT_ORDINAL, sizeof(uint32_t));
        Routine *routine = array_item(module->routines, ordinal);
        flat->is_damaged |= !routine;
        g_hash_table_insert(module->exports, read_text(flat, table, EXPORT_NAME), routine);
    }
}

static void read_segments(Module *module, FlatBuffer *flat, FlatTable root)
{
    const char *file = g_bytes_get_data(module->file, NULL);
    FlatVector segments = flat_tables(flat, root, MODULE_DATA);
    for (size_t i = 0; i < segments.count && !flat->is_damaged; i++) {
        FlatTable table = flat_item(flat, segments, i);
        FlatVector embedded = flat_bytes(flat, table, DATA_EMBEDDED);
        Segment segment = {.bytes = flat->bytes + embedded.start, .size = embedded.count};
        if (!segment.size)
            segment = vmfb_external_data(&module->vmfb, table);
        size_t offset = (size_t)(segment.bytes - file);
        g_ptr_array_add(module->segments,
                        g_bytes_new_from_bytes(module->file, offset, segment.size));
    }
}

static bool read_parts(Module *module, const char *name, GError **error)
{
    size_t size;
    const char *bytes = g_bytes_get_data(module->file, &size);
    if (!vmfb_begins(bytes, size))
        return fail(error, EINVAL, NOT_A_MODULE, name);
    module->vmfb = vmfb_open(bytes, size);
    FlatBuffer *flat = &module->vmfb.flat;
    FlatTable root = module->vmfb.root;
    read_routines(module, flat, root);
    read_imports(module, flat, root);
    read_exports(module, flat, root);
    read_segments(module, flat, root);
    FlatTable state = flat_table(flat, root, MODULE_STATE);
    module->global_bytes = (uint32_t)flat_number(flat, state, STATE_GLOBAL_BYTES, sizeof(uint32_t));
    module->global_objects =
        (uint32_t)flat_number(flat, state, STATE_GLOBAL_REFERENCES, sizeof(uint32_t));
    return !flat->is_damaged || fail(error, EINVAL, NOT_A_WHOLE_MODULE, name);
}

Module *module_read(const char *path, const char *name, GError **error)
{
    g_auto(Fd) fd = file_open_to_read(path);
    g_autoptr(GMappedFile) file = fd < 0 ? NULL : g_mapped_file_new_from_fd(fd, FALSE, NULL);
    if (!file) {
        error_set_errno(error, "cannot read %s", name);
        return NULL;
    }
    g_autoptr(Module) module = g_new(Module, 1);
    *module = (Module){
        .file = g_mapped_file_get_bytes(file),
        .routines = g_ptr_array_new_with_free_func(routine_free),
        .imports = g_ptr_array_new_with_free_func(import_free),
        .exports = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .segments = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref),
    };
    return read_parts(module, name, error) ? g_steal_pointer(&module) : NULL;
}
