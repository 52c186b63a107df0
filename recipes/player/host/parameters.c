/* The imports that fetch weights from the request's files of parameters. */
#include "recipes/player/host/parameter_file.h"
#include "recipes/player/host/record.h"
#include "recipes/player/host/services.h"

/* The rows of the two tables in which a module lists what it wants. */
typedef struct {
    uint32_t offset; /* in the text of all keys */
    uint32_t length;
} KeyRow;

typedef struct {
    uint64_t source; /* an offset in the parameter */
    uint64_t target; /* and one in the buffer */
    uint64_t length;
} SpanRow;

/* The last three arguments of both imports. */
enum { KEY_TABLE, KEY_TEXT, SPAN_TABLE };

static GHashTable *read_file(Host *host, const char *path)
{
    GHashTable *table = g_hash_table_lookup(host->parameters, path);
    if (table)
        return table;
    GError *error = NULL;
    table = parameter_file_read(path, &error);
    if (table)
        g_hash_table_insert(host->parameters, (char *)path, table);
    else
        host_adopt(host, error);
    return table;
}

/* A scope may have several files, of which the first that has the key counts. */
static GBytes *find_parameter(Host *host, const char *scope, const char *key, const char **path)
{
    const ScheduleRequest *request = host->request;
    *path = NULL;
    for (size_t i = 0; request->scopes && request->scopes[i]; i++) {
        if (!streq(request->scopes[i], scope))
            continue;
        *path = request->parameters[i];
        GHashTable *table = read_file(host, *path);
        GBytes *bytes = table ? g_hash_table_lookup(table, key) : NULL;
        if (bytes || !table)
            return bytes;
    }
    return NULL;
}

static void read_row(Host *host, const Object *table, size_t index, void *row, size_t size)
{
    g_autoptr(GBytes) bytes = object_slice(host, table, index * size, size);
    if (!host->error)
        memcpy(row, g_bytes_get_data(bytes, NULL), size);
}

static char *read_key(Host *host, const Value *tables, size_t index)
{
    KeyRow row = {0};
    read_row(host, tables[KEY_TABLE].object, index, &row, sizeof row);
    g_autoptr(GBytes) text = object_slice(host, tables[KEY_TEXT].object, row.offset, row.length);
    if (!host_spend_memory(host, row.length) || !row.length)
        return g_strdup("");
    return g_strndup(g_bytes_get_data(text, NULL), row.length);
}

/* NULL once anything has failed. */
static GBytes *fetch(Host *host, const Object *scope_name, const Value *tables, size_t index,
                     SpanRow *span)
{
    g_autofree char *scope = object_text(scope_name);
    g_autofree char *key = read_key(host, tables, index);
    read_row(host, tables[SPAN_TABLE].object, index, span, sizeof *span);
    if (!host_spend(host, strlen(scope)))
        return NULL;
    const char *path;
    GBytes *bytes = find_parameter(host, scope, key, &path);
    uint64_t size = bytes ? g_bytes_get_size(bytes) : 0;
    if (bytes && span->source <= size && span->length <= size - span->source)
        return g_bytes_new_from_bytes(bytes, span->source, span->length);

    const char *name = host->request->name;
    g_autofree char *shown = printable_text(key, strlen(key));
    if (!path)
        host_fail(host, "%s needs the parameter '%s'; give its file with --parameters %s%sFILE",
                  name, shown, scope, *scope ? "=" : "");
    else if (!bytes)
        host_fail(host,
                  "%s needs the parameter '%s', which %s lacks; give the file that was made "
                  "with the model",
                  name, shown, path);
    else
        host_fail(host,
                  "%s needs %" G_GUINT64_FORMAT
                  " bytes of the parameter '%s', but %s has %" G_GUINT64_FORMAT
                  "; give the file that was made with the model",
                  name, span->source + span->length, shown, path, size);
    return NULL;
}

static size_t count_spans(const Value *tables)
{
    return g_bytes_get_size(tables[SPAN_TABLE].object->bytes) / sizeof(SpanRow);
}

/* Gives a list with a buffer for each. */
static void load(Host *host, Call *call)
{
    enum { SCOPE = 4, USAGE = 7, TABLES };
    const Value *in = call->values;
    Object *list = object_new_list(host);
    for (size_t i = 0; i < count_spans(in + TABLES); i++) {
        SpanRow span = {0};
        g_autoptr(GBytes) bytes = fetch(host, in[SCOPE].object, in + TABLES, i, &span);
        if (!bytes)
            return;
        Range range = record_buffer_of(host, bytes, in[USAGE].number);
        Value buffer = {.object = object_new_buffer(host, range)};
        g_array_append_val(list->items, buffer);
    }
    call->results[0].object = list;
}

/* Puts all into one buffer. */
static void gather(Host *host, Call *call)
{
    enum { SCOPE = 4, TARGET, TABLES };
    const Value *in = call->values;
    for (size_t i = 0; i < count_spans(in + TABLES); i++) {
        SpanRow span = {0};
        g_autoptr(GBytes) bytes = fetch(host, in[SCOPE].object, in + TABLES, i, &span);
        if (!bytes)
            return;
        Range target = range_part(host, in[TARGET].object->range, span.target, span.length);
        record_write(host, bytes, target);
    }
}

const Service parameter_services[] = {
    {"io_parameters.load", "rnrrtnnnTTT", "r", load},
    {"io_parameters.gather", "rnrrtBTTT", "", gather},
    {0},
};
