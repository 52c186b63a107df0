/* The operations on what the virtual machine stores itself: globals, lists and vm.buffers. */
#include "recipes/player/host/operations.h"

/* The first of one or two; or NULL. */
static Global *find_global(Frame *frame, const Operation *operation)
{
    Host *host = frame->host;
    uint64_t index = operation->detail == INDIRECT ? frame_number(frame, 'u')
                                                   : frame_constant(frame, sizeof(uint32_t));
    bool exists;
    if (operation->letter == 'r') {
        frame_skip_type(frame);
        exists = index < host->module->global_objects;
    } else {
        exists = index % sizeof(uint32_t) == 0;
        index = host->module->global_objects + index / sizeof(uint32_t);
    }
    if (exists && index + letter_is_wide(operation->letter) < host->global_count)
        return &host->globals[index];
    host_damaged(host, "names a global that it does not have");
    return NULL;
}

static Value load(Global *global)
{
    global->was_needed |= !global->is_written;
    return global->value;
}

static void store(Global *global, Object *object, uint32_t number)
{
    global->is_written = true;
    global->value = (Value){.object = object, .number = number};
}

void perform_global_load(Frame *frame, const Operation *operation)
{
    Global *global = find_global(frame, operation);
    if (!global)
        return;
    Value value = load(global);
    if (letter_is_wide(operation->letter))
        value.number |= load(global + 1).number << 32;
    frame_result(frame, operation->letter, value);
}

void perform_global_store(Frame *frame, const Operation *operation)
{
    Global *global = find_global(frame, operation);
    if (!global)
        return;
    Value value = frame_operand(frame, operation->letter);
    store(global, value.object, (uint32_t)value.number);
    if (letter_is_wide(operation->letter))
        store(global + 1, NULL, (uint32_t)(value.number >> 32));
}

void perform_segment(Frame *frame, const Operation *operation)
{
    Host *host = frame->host;
    guint index = (guint)frame_constant(frame, sizeof(uint32_t));
    GBytes *bytes = array_item(host->module->segments, index);
    if (!bytes) {
        host_damaged(host, "names a constant that it does not have");
        return;
    }
    if (!host->segments[index])
        host->segments[index] = object_new_bytes(host, g_bytes_ref(bytes));
    frame_result(frame, 'r', (Value){.object = host->segments[index]});
}

/* The next operand, which is about to change; or NULL. */
static Object *object_to_change(Frame *frame, ObjectKind kind)
{
    Object *object = frame_object(frame, kind);
    if (object && object->call != frame->host->call)
        frame->host->schedule->keeps_state = true;
    return object;
}

void perform_list_new(Frame *frame, const Operation *operation)
{
    frame_skip_type(frame);
    frame_number(frame, 'u'); /* the capacity */
    frame_result(frame, 'r', (Value){.object = object_new_list(frame->host)});
}

void perform_list_reserve(Frame *frame, const Operation *operation)
{
    frame_object(frame, OBJECT_LIST);
    frame_number(frame, 'u');
}

void perform_list_size(Frame *frame, const Operation *operation)
{
    const Object *list = frame_object(frame, OBJECT_LIST);
    frame_result(frame, 'i', (Value){.number = list ? list->items->len : 0});
}

void perform_list_resize(Frame *frame, const Operation *operation)
{
    const Object *list = object_to_change(frame, OBJECT_LIST);
    uint64_t size = frame_number(frame, 'u');
    if (list && host_spend(frame->host, size - MIN(size, list->items->len)))
        g_array_set_size(list->items, (guint)size);
}

/* The one that the next operand names; or NULL. */
static Value *find_item(Frame *frame, const Object *list)
{
    uint64_t index = frame_number(frame, 'u');
    if (!list || !host_check_span(frame->host, index, 1, list->items->len))
        return NULL;
    return &g_array_index(list->items, Value, index);
}

void perform_list_get(Frame *frame, const Operation *operation)
{
    const Value *item = find_item(frame, frame_object(frame, OBJECT_LIST));
    if (operation->letter == 'r')
        frame_skip_type(frame);
    if (item)
        frame_result(frame, operation->letter, *item);
}

void perform_list_set(Frame *frame, const Operation *operation)
{
    Value *item = find_item(frame, object_to_change(frame, OBJECT_LIST));
    if (item)
        *item = frame_operand(frame, operation->letter);
}

/* A place in a vm.buffer, as two operands give it. */
typedef struct {
    const Object *object;
    uint64_t index;
} Place;

static Place read_place(Frame *frame, const Object *object)
{
    return (Place){.object = object, .index = frame_number(frame, 'I')};
}

/* So many elements of that size; or NULL, also if there are none. */
static const char *to_read(Host *host, Place place, uint64_t count, size_t size)
{
    size_t total = 0;
    const char *bytes = place.object ? g_bytes_get_data(place.object->bytes, &total) : NULL;
    if (!host_check_span(host, place.index, count, total / size) || !count)
        return NULL;
    return host_spend_memory(host, count * size) ? bytes + place.index * size : NULL;
}

static char *to_write(Host *host, Place place, uint64_t count, size_t size)
{
    if (!to_read(host, place, count, size))
        return NULL;
    if (place.object->writable)
        return place.object->writable + place.index * size;
    host_damaged(host, "writes into a constant");
    return NULL;
}

/* Makes the result, after an operand for the alignment. It is zeros if `content` is NULL. */
static void give_bytes(Frame *frame, const char *content, uint64_t size)
{
    frame_number(frame, 'i');
    if (!host_spend_memory(frame->host, size))
        return;
    char *bytes = content ? g_memdup2(content, size) : g_malloc0(size);
    Object *object = object_new_bytes(frame->host, g_bytes_new_take(bytes, size));
    object->writable = bytes;
    frame_result(frame, 'r', (Value){.object = object});
}

void perform_bytes_new(Frame *frame, const Operation *operation)
{
    give_bytes(frame, NULL, frame_number(frame, 'I'));
}

void perform_bytes_clone(Frame *frame, const Operation *operation)
{
    Place source = read_place(frame, frame_object(frame, OBJECT_BYTES));
    uint64_t size = frame_number(frame, 'I');
    give_bytes(frame, to_read(frame->host, source, size, 1), size);
}

void perform_bytes_length(Frame *frame, const Operation *operation)
{
    const Object *object = frame_object(frame, OBJECT_BYTES);
    frame_result(frame, 'I', (Value){.number = object ? g_bytes_get_size(object->bytes) : 0});
}

void perform_bytes_copy(Frame *frame, const Operation *operation)
{
    Place source = read_place(frame, frame_object(frame, OBJECT_BYTES));
    Place target = read_place(frame, object_to_change(frame, OBJECT_BYTES));
    uint64_t size = frame_number(frame, 'I');
    const char *from = to_read(frame->host, source, size, 1);
    char *to = to_write(frame->host, target, size, 1);
    if (from && to)
        memmove(to, from, size);
}

void perform_bytes_compare(Frame *frame, const Operation *operation)
{
    Place first = read_place(frame, frame_object(frame, OBJECT_BYTES));
    Place second = read_place(frame, frame_object(frame, OBJECT_BYTES));
    uint64_t size = frame_number(frame, 'I');
    const char *left = to_read(frame->host, first, size, 1);
    const char *right = to_read(frame->host, second, size, 1);
    frame_result(frame, 'i', (Value){.number = !left || !right || memcmp(left, right, size) == 0});
}

void perform_bytes_load(Frame *frame, const Operation *operation)
{
    Place source = read_place(frame, frame_object(frame, OBJECT_BYTES));
    const char *bytes = to_read(frame->host, source, 1, operation->detail);
    if (!bytes)
        return;
    uint64_t number = 0;
    memcpy(&number, bytes, operation->detail);
    uint64_t sign = operation->letter == 'i' ? 1ULL << (operation->detail * CHAR_BIT - 1) : 0;
    frame_result(frame, operation->letter, (Value){.number = (number ^ sign) - sign});
}

static void repeat_operand(Frame *frame, const Operation *operation, Place target, uint64_t count)
{
    uint64_t number = frame_number(frame, operation->letter);
    char *bytes = to_write(frame->host, target, count, operation->detail);
    for (uint64_t i = 0; bytes && i < count; i++)
        memcpy(bytes + i * operation->detail, &number, operation->detail);
}

void perform_bytes_store(Frame *frame, const Operation *operation)
{
    repeat_operand(frame, operation, read_place(frame, object_to_change(frame, OBJECT_BYTES)), 1);
}

void perform_bytes_fill(Frame *frame, const Operation *operation)
{
    Place target = read_place(frame, object_to_change(frame, OBJECT_BYTES));
    repeat_operand(frame, operation, target, frame_number(frame, 'I'));
}
