#include "recipes/player/host/source_map.h"

#include "targets/model/mlir_function.h"

#define WORD sizeof(uint32_t)
#define DEEPEST 32
#define LONGEST_PATH 4096

/* From bytecode_module_def.fbs. A vector of unions takes two fields. */
enum { DATABASE_KINDS, DATABASE_LOCATIONS, DATABASE_FUNCTIONS };
enum { FUNCTION_ENTRIES = 1 };
enum { ENTRY_OFFSET = 0, ENTRY_LOCATION = 4, ENTRY_SIZE = 8 };
enum { KIND_CALL_SITE = 1, KIND_FILE, KIND_FUSED, KIND_NAME };
enum { CALL_SITE_CALLEE, CALL_SITE_CALLER };
enum { FUSED_PARTS = 1, NAME_CHILD = 1 };
enum { FILE_PATH, FILE_LINE };

/* The entries are in the order of their offsets. Gives the last that begins before `end`, or -1. */
static int64_t location_before(FlatBuffer *flat, FlatVector entries, size_t end)
{
    size_t low = 0;
    size_t high = entries.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (flat_number_at(flat, entries.start + middle * ENTRY_SIZE + ENTRY_OFFSET, WORD) < end)
            low = middle + 1;
        else
            high = middle;
    }
    if (!low)
        return -1;
    size_t entry = entries.start + (low - 1) * ENTRY_SIZE;
    return (int32_t)flat_number_at(flat, entry + ENTRY_LOCATION, WORD);
}

/* Of fused locations, the first is that of the dispatch's main operation. */
static int64_t inner_location(FlatBuffer *flat, uint64_t kind, FlatTable location)
{
    if (kind == KIND_CALL_SITE)
        return (int32_t)flat_number(flat, location, CALL_SITE_CALLEE, WORD);
    if (kind == KIND_NAME)
        return (int32_t)flat_number(flat, location, NAME_CHILD, WORD);
    if (kind != KIND_FUSED)
        return -1;
    FlatVector parts = flat_structs(flat, location, FUSED_PARTS, WORD);
    return parts.count ? (int32_t)flat_number_at(flat, parts.start, WORD) : -1;
}

static char *read_file_location(FlatBuffer *flat, FlatTable location, int *line)
{
    *line = (int32_t)flat_number(flat, location, FILE_LINE, WORD);
    size_t length = flat_bytes(flat, location, FILE_PATH).count;
    bool is_whole = *line > 0 && length && length < LONGEST_PATH && !flat->is_damaged;
    return is_whole ? flat_text(flat, location, FILE_PATH) : NULL;
}

/* From 3.11 on, IREE writes each function's map into the first place. That leaves one, which would
 * be taken for another function's. */
static FlatTable find_function(FlatBuffer *flat, FlatTable database, const Module *module,
                               const Routine *routine)
{
    FlatVector functions = flat_tables(flat, database, DATABASE_FUNCTIONS);
    bool has_all = functions.count == module->routines->len;
    return has_all ? flat_item(flat, functions, routine->ordinal) : 0;
}

char *source_map_find(const Module *module, const Routine *routine, size_t end, int *line)
{
    FlatBuffer flat = module->vmfb.flat; /* damage here costs only the line */
    FlatTable database = flat_table(&flat, module->vmfb.root, MODULE_DEBUG_DATABASE);
    FlatVector kinds = flat_bytes(&flat, database, DATABASE_KINDS);
    FlatVector locations = flat_tables(&flat, database, DATABASE_LOCATIONS);
    FlatTable function = find_function(&flat, database, module, routine);
    FlatVector entries = flat_structs(&flat, function, FUNCTION_ENTRIES, ENTRY_SIZE);
    int64_t index = location_before(&flat, entries, end);
    for (int depth = 0; depth < DEEPEST && index >= 0 && (size_t)index < kinds.count; depth++) {
        uint64_t kind = flat_number_at(&flat, kinds.start + (size_t)index, 1);
        FlatTable location = flat_item(&flat, locations, (size_t)index);
        if (kind == KIND_FILE)
            return read_file_location(&flat, location, line);
        index = inner_location(&flat, kind, location);
    }
    return NULL;
}

GHashTable *source_map_call_sites(const Module *module, const Routine *routine)
{
    FlatBuffer flat = module->vmfb.flat;
    FlatTable database = flat_table(&flat, module->vmfb.root, MODULE_DEBUG_DATABASE);
    g_autofree char *of_wrapper = vmfb_attribute(&flat, routine->signature, ABI_DECLARATION);
    if (!database && *of_wrapper)
        return NULL;
    FlatVector kinds = flat_bytes(&flat, database, DATABASE_KINDS);
    FlatVector locations = flat_tables(&flat, database, DATABASE_LOCATIONS);
    GHashTable *lines = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < kinds.count; i++) {
        if (flat_number_at(&flat, kinds.start + i, 1) != KIND_CALL_SITE)
            continue;
        size_t caller = flat_number(&flat, flat_item(&flat, locations, i), CALL_SITE_CALLER, WORD);
        if (caller >= kinds.count || flat_number_at(&flat, kinds.start + caller, 1) != KIND_FILE)
            continue;
        int line = (int)flat_number(&flat, flat_item(&flat, locations, caller), FILE_LINE, WORD);
        g_hash_table_add(lines, GINT_TO_POINTER(line));
    }
    return lines;
}
