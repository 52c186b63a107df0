#include "recipes/player/host/parameter_file.h"

#include "core/base/files.h"
#include "core/base/json.h"
#include "recipes/player/code/span.h"

#define MOST_SPLAT_GIB 4 /* for all of a file's together, since they take memory here */
#define LONGEST_NAME 4096

typedef struct {
    const char *path;
    GBytes *bytes;
    Span span;
    GHashTable *parameters;
    uint64_t splat_bytes;
} Reader;

static bool fail_damaged(const Reader *reader, const char *what, GError **error)
{
    return fail(error, EINVAL, "%s is damaged: %s; write or fetch it again", reader->path, what);
}

static bool fail_unknown_number(const Reader *reader, const char *what, uint64_t number,
                                GError **error)
{
    return fail(error, ENOTSUP,
                "%s has %s %" G_GUINT64_FORMAT ", which the player does not know; use IREE's own "
                "run-time",
                reader->path, what, number);
}

/* Takes the bytes. Of two with one name, IREE finds the first. */
static void add(Reader *reader, const char *name, GBytes *bytes)
{
    if (!name || g_hash_table_contains(reader->parameters, name))
        g_bytes_unref(bytes);
    else
        g_hash_table_insert(reader->parameters, g_strdup(name), bytes);
}

/* `part` is of the file, and holds the parameter at `offset`. */
static bool add_stored(Reader *reader, const char *name, Span part, uint64_t offset, uint64_t size,
                       GError **error)
{
    if (size == 0) {
        add(reader, name, g_bytes_new(NULL, 0));
        return true;
    }
    if (!span_has(part, offset, size))
        return fail_damaged(reader, "a parameter lies beyond its end", error);
    size_t start = (size_t)(part.data - reader->span.data) + offset;
    add(reader, name, g_bytes_new_from_bytes(reader->bytes, start, size));
    return true;
}

/* IREE's own format: a chain of archives, each with a header and three segments. */

enum {
    ARCHIVE_VERSION = 4,
    ARCHIVE_HEADER_SIZE = 8,
    ARCHIVE_NEXT = 16,
    ARCHIVE_ENTRY_COUNT = 32,
    ARCHIVE_ENTRIES = 40,
    ARCHIVE_NAMES = 56,
    ARCHIVE_STORAGE = 72,
    ARCHIVE_SIZE = 88,
};
enum { ENTRY_TYPE = 8, ENTRY_NAME = 20, ENTRY_BODY = 60, ENTRY_ALIGNMENT = 16 };
enum { SPLAT_PATTERN = 8, SPLAT_PERIOD = 24, SPLAT_SIZE = 25, LONGEST_PERIOD = 16 };
enum { ENTRY_SKIPPED, ENTRY_SPLAT, ENTRY_STORED };

/* The part of `whole` that an offset and a length at `at` in `record` stand for. */
static bool read_range(Span record, uint64_t at, Span whole, Span *part)
{
    uint64_t length = span_number(record, at + 8, 8);
    uint64_t offset = length ? span_number(record, at, 8) : 0;
    return span_has(record, at, 16) && span_part(whole, offset, length, part);
}

static bool add_splat(Reader *reader, const char *name, Span body, GError **error)
{
    uint64_t size = span_number(body, 0, 8);
    uint64_t period = span_number(body, SPLAT_PERIOD, 1);
    if (body.size < SPLAT_SIZE || period == 0 || period > LONGEST_PERIOD || size % period != 0)
        return fail_damaged(reader, "a repeated value has a wrong length", error);
    bool is_allowed = size <= ((uint64_t)MOST_SPLAT_GIB << 30) - reader->splat_bytes;
    uint8_t *data = is_allowed ? g_try_malloc(size + period) : NULL;
    if (!data)
        return fail(error, ENOTSUP,
                    "the repeated values in %s take more memory than the player gives them (%d GiB "
                    "at most); use IREE's own run-time",
                    reader->path, MOST_SPLAT_GIB);
    reader->splat_bytes += size;
    memcpy(data, body.data + SPLAT_PATTERN, period);
    for (uint64_t done = period; done < size; done *= 2)
        memcpy(data + done, data, MIN(done, size - done));
    add(reader, name, g_bytes_new_take(data, size));
    return true;
}

static bool read_entry(Reader *reader, Span entry, Span names, Span storage, GError **error)
{
    Span text;
    Span body = span_after(entry, ENTRY_BODY);
    if (entry.size < ENTRY_BODY || !read_range(entry, ENTRY_NAME, names, &text))
        return fail_damaged(reader, "an entry is cut short", error);
    g_autofree char *name = span_text(text, 0, LONGEST_NAME);
    uint64_t type = span_number(entry, ENTRY_TYPE, 4);
    switch (type) {
    case ENTRY_SKIPPED:
        return true;
    case ENTRY_SPLAT:
        return add_splat(reader, name, body, error);
    case ENTRY_STORED:
        if (body.size < 16)
            return fail_damaged(reader, "an entry is cut short", error);
        return add_stored(reader, name, storage, span_number(body, 0, 8), span_number(body, 8, 8),
                          error);
    default:
        return fail_unknown_number(reader, "an entry of type", type, error);
    }
}

/* `archive` reaches to the end of the file. */
static bool read_archive(Reader *reader, Span archive, GError **error)
{
    if (archive.size < ARCHIVE_SIZE || memcmp(archive.data, "IRPA", 4) != 0)
        return fail_damaged(reader, "the header of an archive is missing", error);
    uint64_t major = span_number(archive, ARCHIVE_VERSION, 2);
    uint64_t minor = span_number(archive, ARCHIVE_VERSION + 2, 2);
    if (major || minor)
        return fail_unknown_number(reader, major ? "the version" : "the minor version",
                                   major ? major : minor, error);
    Span entries;
    Span names;
    Span storage;
    if (span_number(archive, ARCHIVE_HEADER_SIZE, 8) != ARCHIVE_SIZE ||
        !read_range(archive, ARCHIVE_ENTRIES, archive, &entries) ||
        !read_range(archive, ARCHIVE_NAMES, archive, &names) ||
        !read_range(archive, ARCHIVE_STORAGE, archive, &storage))
        return fail_damaged(reader, "it is shorter than its header says", error);
    uint64_t at = 0;
    for (uint64_t left = span_number(archive, ARCHIVE_ENTRY_COUNT, 8); left > 0; left--) {
        Span entry;
        if (!span_part(entries, at, span_number(entries, at, 8), &entry))
            return fail_damaged(reader, "its table is cut short", error);
        if (!read_entry(reader, entry, names, storage, error))
            return false;
        at += entry.size + -entry.size % ENTRY_ALIGNMENT;
    }
    return true;
}

static bool read_irpa(Reader *reader, GError **error)
{
    for (Span archive = reader->span; read_archive(reader, archive, error);) {
        uint64_t next = span_number(archive, ARCHIVE_NEXT, 8);
        if (next == 0)
            return true;
        archive = span_after(archive, next);
    }
    return false;
}

/* safetensors: a length, so much JSON, and the data. */

static bool read_safetensors(Reader *reader, GError **error)
{
    Span text;
    if (!span_part(reader->span, 8, span_number(reader->span, 0, 8), &text))
        return fail_damaged(reader, "it is shorter than its header says", error);
    Span data = span_after(reader->span, 8 + text.size);
    g_autoptr(Json) header = json_loadb((const char *)text.data, text.size, 0, NULL);
    if (!json_is_object(header))
        return fail_damaged(reader, "its header is no JSON object", error);
    const char *name;
    Json *tensor;
    json_object_foreach (header, name, tensor) {
        json_int_t start = 0;
        json_int_t end = 0;
        if (streq(name, "__metadata__"))
            continue;
        if (json_unpack(tensor, "{s:[II!]}", "data_offsets", &start, &end) != 0 || start < 0 ||
            end < start)
            return fail_damaged(reader, "a parameter has no proper data_offsets", error);
        if (!add_stored(reader, name, data, (uint64_t)start, (uint64_t)(end - start), error))
            return false;
    }
    return true;
}

/* GGUF: a header, settings, descriptions of tensors, and the data. */

enum { VALUE_UINT32 = 4, VALUE_STRING = 8, VALUE_ARRAY = 9, GGUF_ALIGNMENT = 32 };

/* By type; 0 for the two that have no fixed size. */
static const uint8_t value_sizes[] = {1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8};

/* Elements are stored in blocks. Types 9 and 16 to 18 are left out: IREE and GGML
 * disagree on their sizes. */
static const struct {
    uint32_t type;
    uint64_t elements, bytes;
} gguf_blocks[] = {
    {0, 1, 4},      {1, 1, 2},      {2, 32, 18},    {3, 32, 20},    {6, 32, 22},
    {7, 32, 24},    {8, 32, 34},    {10, 256, 84},  {11, 256, 110}, {12, 256, 144},
    {13, 256, 176}, {14, 256, 210}, {15, 256, 292}, {24, 1, 1},     {25, 1, 2},
    {26, 1, 4},     {27, 1, 8},     {28, 1, 8},     {30, 1, 2},
};

/* Once it has run over the end, it gives zeros. */
typedef struct {
    Span rest;
    bool is_damaged;
} Cursor;

static Span take(Cursor *cursor, uint64_t count, uint64_t size)
{
    Span taken = {0};
    uint64_t total = 0;
    if (!g_uint64_checked_mul(&total, count, size) || !span_part(cursor->rest, 0, total, &taken))
        *cursor = (Cursor){.is_damaged = true};
    else
        cursor->rest = span_after(cursor->rest, total);
    return taken;
}

static uint64_t take_number(Cursor *cursor, size_t size)
{
    return span_number(take(cursor, 1, size), 0, size);
}

static Span take_string(Cursor *cursor)
{
    return take(cursor, take_number(cursor, 8), 1);
}

static void skip_values(Cursor *cursor, uint64_t type, uint64_t count)
{
    if (type == VALUE_STRING)
        for (; count > 0 && !cursor->is_damaged; count--)
            take_string(cursor);
    else if (type < G_N_ELEMENTS(value_sizes) && value_sizes[type])
        take(cursor, count, value_sizes[type]);
    else
        *cursor = (Cursor){.is_damaged = true};
}

/* Passes all settings, to give the one that matters here. */
static uint64_t take_alignment(Cursor *cursor, uint64_t count)
{
    uint64_t alignment = GGUF_ALIGNMENT;
    for (; count > 0 && !cursor->is_damaged; count--) {
        g_autofree char *key = span_text(take_string(cursor), 0, LONGEST_NAME);
        uint64_t type = take_number(cursor, 4);
        if (streq(key, "general.alignment")) {
            alignment = type == VALUE_UINT32 ? take_number(cursor, 4) : 0;
        } else if (type == VALUE_ARRAY) {
            uint64_t item_type = take_number(cursor, 4);
            skip_values(cursor, item_type, take_number(cursor, 8));
        } else {
            skip_values(cursor, type, 1);
        }
    }
    return alignment;
}

typedef struct {
    Span name;
    uint64_t elements, type, offset;
} Described;

static Described take_tensor(Cursor *cursor)
{
    Described tensor = {.name = take_string(cursor), .elements = 1};
    Span dimensions = take(cursor, take_number(cursor, 4), 8);
    for (uint64_t at = 0; at < dimensions.size; at += 8)
        if (!g_uint64_checked_mul(&tensor.elements, tensor.elements,
                                  span_number(dimensions, at, 8)))
            *cursor = (Cursor){.is_damaged = true};
    tensor.type = take_number(cursor, 4);
    tensor.offset = take_number(cursor, 8);
    return tensor;
}

static bool add_tensor(Reader *reader, Described tensor, Span data, GError **error)
{
    g_autofree char *name = span_text(tensor.name, 0, LONGEST_NAME);
    for (size_t i = 0; i < G_N_ELEMENTS(gguf_blocks); i++) {
        if (gguf_blocks[i].type != tensor.type)
            continue;
        uint64_t size = 0;
        if (tensor.elements % gguf_blocks[i].elements != 0 ||
            !g_uint64_checked_mul(&size, tensor.elements / gguf_blocks[i].elements,
                                  gguf_blocks[i].bytes))
            return fail_damaged(reader, "a parameter has an impossible shape", error);
        return add_stored(reader, name, data, tensor.offset, size, error);
    }
    return fail_unknown_number(reader, "a tensor of GGML's type", tensor.type, error);
}

static bool read_gguf(Reader *reader, GError **error)
{
    Cursor cursor = {.rest = reader->span};
    Span magic = take(&cursor, 1, 4);
    if (!magic.data || memcmp(magic.data, "GGUF", 4) != 0)
        return fail_damaged(reader, "it lacks the header of a .gguf", error);
    uint64_t version = take_number(&cursor, 4);
    if (!cursor.is_damaged && version != 2 && version != 3)
        return fail_unknown_number(reader, "the version", version, error);
    uint64_t count = take_number(&cursor, 8);
    uint64_t alignment = take_alignment(&cursor, take_number(&cursor, 8));

    Cursor tensors = cursor;
    for (uint64_t i = 0; i < count && !cursor.is_damaged; i++)
        take_tensor(&cursor);
    if (cursor.is_damaged || alignment == 0)
        return fail_damaged(reader, "its header cannot be read", error);
    uint64_t header_size = reader->span.size - cursor.rest.size;
    take(&cursor, (alignment - header_size % alignment) % alignment, 1);
    for (uint64_t i = 0; i < count; i++)
        if (!add_tensor(reader, take_tensor(&tensors), cursor.rest, error))
            return false;
    return true;
}

static bool read_by_extension(Reader *reader, GError **error)
{
    if (path_has_extension(reader->path, ".irpa"))
        return read_irpa(reader, error);
    if (path_has_extension(reader->path, ".safetensors"))
        return read_safetensors(reader, error);
    if (path_has_extension(reader->path, ".gguf"))
        return read_gguf(reader, error);
    return fail(error, EINVAL, "%s is no file of parameters; give a .irpa, .safetensors or .gguf",
                reader->path);
}

static GBytes *map_file(const char *path, GError **error)
{
    g_auto(Fd) fd = file_open_to_read(path);
    if (fd < 0) {
        error_set_errno(error, "cannot read %s", path);
        return NULL;
    }
    g_autoptr(GMappedFile) file = g_mapped_file_new_from_fd(fd, FALSE, NULL);
    if (!file) {
        g_set_error(error, FAILURE, EINVAL, "cannot read %s; give a regular file", path);
        return NULL;
    }
    return g_mapped_file_get_bytes(file);
}

GHashTable *parameter_file_read(const char *path, GError **error)
{
    g_autoptr(GBytes) bytes = map_file(path, error);
    if (!bytes)
        return NULL;
    g_autoptr(GHashTable) parameters =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_bytes_unref);
    Reader reader = {
        .path = path, .bytes = bytes, .span = span_of(bytes), .parameters = parameters};
    return read_by_extension(&reader, error) ? g_steal_pointer(&parameters) : NULL;
}
