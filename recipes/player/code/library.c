/* IREE asks a function in the executable for the table. Here it is recognised by its shape, which
 * serves for every architecture. */
#include "recipes/player/code/library.h"

#include "core/base/list.h"
#include "recipes/player/code/loaded.h"

#define KNOWN_VERSION 6
#define HIGHEST_VERSION 255 /* that is taken for one */
#define LOCAL_MEMORY_PAGE 4096
#define MOST_KERNELS 65536
#define LONGEST_SYMBOL 1024
#define LONGEST_PATH 4096
#define LONGEST_WORD 200 /* so that a name and a file fit in a line of the player's report */

/* Offsets in bytes. */
enum { HEADER_VERSION = 0, HEADER_NAME = 8, HEADER_FEATURES = 16 };
enum {
    LIBRARY_IMPORT_COUNT = 8,
    LIBRARY_IMPORT_NAMES = 16,
    LIBRARY_KERNEL_COUNT = 24,
    LIBRARY_FUNCTIONS = 32,
    LIBRARY_ATTRIBUTES = 40,
    LIBRARY_NAMES = 64,
    LIBRARY_SOURCES = 88,
    LIBRARY_CONSTANT_COUNT = 104,
    LIBRARY_SIZE = 108,
};
enum {
    ATTRIBUTE_PAGES = 8,
    ATTRIBUTE_CONSTANTS = 10,
    ATTRIBUTE_BINDINGS = 11,
    ATTRIBUTE_SIZE = 64
};
enum { SOURCE_LINE = 0, SOURCE_PATH_LENGTH = 4, SOURCE_PATH = 8, SOURCE_SIZE = 16 };

/* That of the header to which this word points; 0 if what it points to is none. */
static uint64_t version_at(const Loaded *loaded, uint64_t address)
{
    Span memory = loaded_span(loaded);
    uint64_t header = loaded_follow(loaded, address);
    if (!header || !loaded_follow(loaded, header + HEADER_NAME) ||
        span_number(memory, header + HEADER_FEATURES, 8) != 0)
        return 0;
    uint64_t version = span_number(memory, header + HEADER_VERSION, 8);
    return version <= HIGHEST_VERSION ? version : 0;
}

/* Item `index` of the array of pointers to which the word at `address` points; or 0. */
static uint64_t follow_item(const Loaded *loaded, uint64_t address, uint64_t index)
{
    uint64_t array = loaded_follow(loaded, address);
    return array ? loaded_follow(loaded, array + index * POINTER_SIZE) : 0;
}

static bool find_library(const Loaded *loaded, uint64_t *library, GError **error)
{
    unsigned found = 0;
    uint64_t other_version = 0;
    for (guint i = 0; i < loaded->pointers->len; i++) {
        uint64_t address = g_array_index(loaded->pointers, uint64_t, i);
        uint64_t version = version_at(loaded, address);
        if (version != KNOWN_VERSION) {
            other_version = other_version ? other_version : version;
        } else if (loaded_is_code(loaded, follow_item(loaded, address + LIBRARY_FUNCTIONS, 0))) {
            *library = address;
            found++;
        }
    }
    if (found == 0 && other_version)
        return fail(error, ENOTSUP,
                    "its machine code has version %u of IREE's interface for executables, and the "
                    "player knows only version %d; compile it with a supported release of IREE",
                    (unsigned)other_version, KNOWN_VERSION);
    if (found != 1 || !span_has(loaded_span(loaded), *library, LIBRARY_SIZE))
        return fail_damaged_code(error, "its table of dispatches cannot be found");
    return true;
}

/* The end of a long text is cut off. */
static char *as_word(const char *text)
{
    char *word = g_strndup(text, MIN(strlen(text), LONGEST_WORD));
    for (char *at = word; *at; at++)
        if (!g_ascii_isgraph(*at))
            *at = '_';
    return word;
}

SourceLine source_line_at(const char *path, int line)
{
    g_autofree char *base = g_path_get_basename(path);
    g_autofree char *word = as_word(base);
    return (SourceLine){.file = g_intern_string(word), .line = line};
}

static char *text_at(const Loaded *loaded, uint64_t address, uint64_t most)
{
    return address ? span_text(loaded_span(loaded), address, most) : NULL;
}

static void read_source(const Loaded *loaded, uint64_t source, Kernel *kernel)
{
    Span memory = loaded_span(loaded);
    uint64_t length = span_number(memory, source + SOURCE_PATH_LENGTH, 4);
    uint64_t line = span_number(memory, source + SOURCE_LINE, 4);
    g_autofree char *path =
        text_at(loaded, loaded_follow(loaded, source + SOURCE_PATH), MIN(length, LONGEST_PATH));
    if (!path || line > INT_MAX)
        return;
    kernel->source = source_line_at(path, (int)line);
}

static bool read_kernel(const Loaded *loaded, uint64_t library, uint64_t ordinal, Kernel *kernel,
                        GError **error)
{
    Span memory = loaded_span(loaded);
    kernel->offset = follow_item(loaded, library + LIBRARY_FUNCTIONS, ordinal);
    if (!kernel->offset || !loaded_is_code(loaded, kernel->offset))
        return fail_damaged_code(error, "a dispatch lies outside it");

    uint64_t table = loaded_follow(loaded, library + LIBRARY_ATTRIBUTES);
    uint64_t attributes = table + ordinal * ATTRIBUTE_SIZE;
    if (!table || !span_has(memory, attributes, ATTRIBUTE_SIZE))
        return fail_damaged_code(error, "a dispatch has no attributes");
    kernel->local_memory = span_number(memory, attributes + ATTRIBUTE_PAGES, 2) * LOCAL_MEMORY_PAGE;
    kernel->constant_count = (unsigned)span_number(memory, attributes + ATTRIBUTE_CONSTANTS, 1);
    kernel->binding_count = (unsigned)span_number(memory, attributes + ATTRIBUTE_BINDINGS, 1);

    kernel->symbol =
        text_at(loaded, follow_item(loaded, library + LIBRARY_NAMES, ordinal), LONGEST_SYMBOL);
    uint64_t sources = loaded_follow(loaded, library + LIBRARY_SOURCES);
    if (sources)
        read_source(loaded, sources + ordinal * SOURCE_SIZE, kernel);
    return true;
}

static char *short_name(const Kernel *kernel, guint ordinal)
{
    if (!kernel->symbol)
        return g_strdup_printf("dispatch_%u", ordinal);
    const char *dispatch = strstr(kernel->symbol, "_dispatch_");
    while (dispatch && !g_ascii_isdigit(dispatch[strlen("_dispatch_")]))
        dispatch = strstr(dispatch + 1, "_dispatch_");
    if (kernel->symbol[0] == '_' && kernel->symbol[1]) /* _initializer_2_dispatch_0, _encoding_1 */
        return as_word(kernel->symbol + 1);
    return as_word(dispatch ? dispatch + 1 : kernel->symbol);
}

static char *full_name(const Kernel *kernel, guint ordinal)
{
    if (!kernel->symbol)
        return short_name(kernel, ordinal);
    g_autoptr(GString) name = g_string_new(kernel->symbol);
    g_string_replace(name, "$async", "", 1);
    return as_word(name->str);
}

static char *numbered_name(const Kernel *kernel, guint ordinal)
{
    return g_strdup_printf("%s.%u", kernel->name, ordinal);
}

/* Renames the kernels that share their name with another. */
static void tell_apart(GPtrArray *kernels, char *(*rename)(const Kernel *kernel, guint ordinal))
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) shared = text_set_new();
    FOR_EACH (Kernel, kernel, kernels)
        if (!g_hash_table_add(seen, kernel->name))
            g_hash_table_add(shared, g_strdup(kernel->name));
    FOR_EACH (Kernel, kernel, kernels) {
        if (!g_hash_table_contains(shared, kernel->name))
            continue;
        char *name = rename(kernel, kernel_index);
        g_free(kernel->name);
        kernel->name = name;
    }
}

static bool refuse_import(const Loaded *loaded, uint64_t library, GError **error)
{
    g_autofree char *symbol =
        text_at(loaded, follow_item(loaded, library + LIBRARY_IMPORT_NAMES, 0), LONGEST_SYMBOL);
    if (!symbol)
        return fail_damaged_code(error, "an import has no name");
    g_autofree char *name = as_word(symbol);
    return fail_unplayable_code(error, "imports %s", name);
}

bool library_read(Executable *executable, GError **error)
{
    const Loaded *loaded = executable->loaded;
    Span memory = loaded_span(loaded);
    uint64_t library = 0;
    if (!find_library(loaded, &library, error))
        return false;
    if (span_number(memory, library + LIBRARY_IMPORT_COUNT, 4) != 0)
        return refuse_import(loaded, library, error);
    executable->constant_count = (unsigned)span_number(memory, library + LIBRARY_CONSTANT_COUNT, 4);

    uint64_t count = span_number(memory, library + LIBRARY_KERNEL_COUNT, 4);
    if (count == 0 || count > MOST_KERNELS)
        return fail_damaged_code(error, "its number of dispatches is wrong");
    for (guint ordinal = 0; ordinal < count; ordinal++) {
        Kernel *kernel = g_new0(Kernel, 1);
        g_ptr_array_add(executable->kernels, kernel);
        if (!read_kernel(loaded, library, ordinal, kernel, error))
            return false;
        kernel->name = short_name(kernel, ordinal);
    }
    tell_apart(executable->kernels, full_name);
    tell_apart(executable->kernels, numbered_name);
    return true;
}
