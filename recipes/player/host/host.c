#include "recipes/player/host/host.h"

#include "core/base/text.h"

/* A sample needs a few thousand, and a dispatch about 100. */
#define BUDGET 20000000
#define BYTES_OF_AN_OPERATION 16
#define LONGEST_TEXT 400

static void object_free(void *data)
{
    Object *object = data;
    g_clear_pointer(&object->bytes, g_bytes_unref);
    g_clear_pointer(&object->items, g_array_unref);
    g_free(object);
}

static void make_globals(Host *host)
{
    const Module *module = host->module;
    size_t count = (size_t)module->global_objects + module->global_bytes / sizeof(uint32_t);
    if (host_spend_memory(host, count * sizeof(Global))) {
        host->globals = g_new0(Global, count);
        host->global_count = count;
    }
}

Host *host_new(const ScheduleRequest *request, Module *module)
{
    Host *host = g_new(Host, 1);
    *host = (Host){
        .request = request,
        .module = module,
        .budget = BUDGET,
        .objects = g_ptr_array_new_with_free_func(object_free),
        .segments = g_new0(Object *, module->segments->len),
        .parameters = g_hash_table_new_full(g_str_hash, g_str_equal, NULL,
                                            (GDestroyNotify)g_hash_table_unref),
        .schedule = schedule_new(),
        .history = g_ptr_array_new(),
        .origins = g_hash_table_new_full(NULL, NULL, NULL, g_free),
    };
    host->tasks = host->schedule->start_up;
    host->token = object_new(host, OBJECT_TOKEN);
    make_globals(host);
    return host;
}

void host_free(Host *host)
{
    g_clear_error(&host->error);
    g_ptr_array_unref(host->objects);
    g_free(host->segments);
    g_free(host->globals);
    g_free(host->format);
    g_free(host->refused);
    g_clear_pointer(&host->call_sites, g_hash_table_unref);
    g_hash_table_unref(host->parameters);
    g_clear_pointer(&host->schedule, schedule_free);
    g_ptr_array_unref(host->history);
    g_hash_table_unref(host->origins);
    module_free(host->module);
    g_free(host);
}

void host_adopt(Host *host, GError *error)
{
    if (host->error)
        g_error_free(error);
    else
        host->error = error;
}

void host_fail(Host *host, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    host_adopt(host, g_error_new_valist(FAILURE, EINVAL, format, arguments));
    va_end(arguments);
}

void host_damaged(Host *host, const char *deed)
{
    if (!host->error)
        host_fail(host,
                  "%s %s, so it is damaged or does not suit these inputs; check them, or "
                  "compile it again",
                  host->request->name, deed);
}

void host_refuse(Host *host, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *deed = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    host_adopt(host, g_error_new(FAILURE, ENOTSUP,
                                 "the player cannot run %s, as it %s; that needs IREE's own "
                                 "run-time",
                                 host->request->name, deed));
}

bool host_spend(Host *host, uint64_t operations)
{
    if (operations <= host->budget)
        host->budget -= operations;
    else if (!host->error)
        host_refuse(host, "has a host program that takes too long, or too much memory");
    return !host->error;
}

bool host_spend_memory(Host *host, uint64_t bytes)
{
    return host_spend(host, bytes / BYTES_OF_AN_OPERATION);
}

bool host_check_span(Host *host, uint64_t offset, uint64_t length, uint64_t size)
{
    if (offset > size || length > size - offset)
        host_damaged(host, "reaches beyond the end of a buffer");
    return !host->error;
}

Object *object_new(Host *host, ObjectKind kind)
{
    host_spend_memory(host, sizeof(Object));
    Object *object = g_new(Object, 1);
    *object = (Object){.kind = kind, .call = host->call};
    g_ptr_array_add(host->objects, object);
    return object;
}

Object *object_new_list(Host *host)
{
    Object *list = object_new(host, OBJECT_LIST);
    list->items = g_array_new(FALSE, TRUE, sizeof(Value));
    return list;
}

Object *object_new_buffer(Host *host, Range range)
{
    Object *buffer = object_new(host, OBJECT_BUFFER);
    buffer->range = range;
    return buffer;
}

Object *object_new_bytes(Host *host, GBytes *bytes)
{
    Object *object = object_new(host, OBJECT_BYTES);
    object->bytes = bytes;
    return object;
}

bool object_check(Host *host, const Object *object, ObjectKind kind)
{
    bool is_right = object && object->kind == kind;
    if (!is_right)
        host_damaged(host, "uses an object that is missing, or of the wrong kind");
    return is_right && !host->error;
}

GBytes *object_slice(Host *host, const Object *object, uint64_t offset, uint64_t length)
{
    if (!host_check_span(host, offset, length, g_bytes_get_size(object->bytes)))
        return g_bytes_new(NULL, 0);
    if (!object->writable)
        return g_bytes_new_from_bytes(object->bytes, offset, length);
    host_spend_memory(host, length);
    return g_bytes_new(object->writable + offset, length);
}

char *printable_text(const char *bytes, size_t size)
{
    g_autofree char *text = g_strndup(size ? bytes : "", MIN(size, 2 * (size_t)LONGEST_TEXT));
    return text_one_line(text, LONGEST_TEXT);
}

char *object_text(const Object *object)
{
    size_t size = 0;
    const char *bytes = object ? g_bytes_get_data(object->bytes, &size) : "";
    return printable_text(bytes, size);
}
