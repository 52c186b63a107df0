/* The imports that make and describe buffers and their views. */
#include "recipes/player/host/record.h"
#include "recipes/player/host/services.h"
#include "recipes/player/host/views.h"

static void give_buffer(Host *host, Call *call, Range range)
{
    call->results[0].object = object_new_buffer(host, range);
}

static void allocate(Host *host, Call *call)
{
    enum { USAGE = 3, SIZE };
    const Value *in = call->values;
    give_buffer(host, call, record_block(host, BLOCK_WORKING, in[SIZE].number, in[USAGE].number));
}

static void allocate_in_queue(Host *host, Call *call)
{
    enum { USAGE = 6, SIZE };
    const Value *in = call->values;
    give_buffer(host, call, record_block(host, BLOCK_WORKING, in[SIZE].number, in[USAGE].number));
}

/* From three arguments: bytes, an offset and a length. */
static GBytes *slice(Host *host, const Value *in)
{
    uint64_t rest = g_bytes_get_size(in[0].object->bytes) - in[1].number;
    uint64_t length = in[2].number == THE_REST ? rest : in[2].number;
    return object_slice(host, in[0].object, in[1].number, length);
}

static void import(Host *host, Call *call)
{
    enum { USAGE = 4, SOURCE };
    g_autoptr(GBytes) bytes = slice(host, call->values + SOURCE);
    give_buffer(host, call, record_buffer_of(host, bytes, call->values[USAGE].number));
}

static void open_file(Host *host, Call *call)
{
    enum { SOURCE = 3 };
    call->results[0].object = object_new_bytes(host, slice(host, call->values + SOURCE));
}

/* From three arguments: a buffer, an offset and a length. */
static Range part(Host *host, const Value *in)
{
    return range_part(host, in[0].object->range, in[1].number, in[2].number);
}

static void subspan(Host *host, Call *call)
{
    give_buffer(host, call, part(host, call->values));
}

static void measure(Host *host, Call *call)
{
    call->results[0].number = call->values[0].object->range.length;
}

static Range number_in(Host *host, const Value *in)
{
    Range range = part(host, in);
    if (range.length > sizeof(uint32_t)) {
        host_damaged(host, "moves a number of more than 32 bits at once");
        range.length = 0;
    }
    return range;
}

static void load(Host *host, Call *call)
{
    call->results[0].number = record_peek(host, number_in(host, call->values));
}

static void store(Host *host, Call *call)
{
    enum { NUMBER, TARGET };
    Range target = number_in(host, call->values + TARGET);
    uint64_t little_endian = GUINT64_TO_LE(call->values[NUMBER].number);
    g_autoptr(GBytes) bytes = g_bytes_new(&little_endian, target.length);
    record_write(host, bytes, target);
}

static void assert_buffer(Host *host, Call *call)
{
    enum { BUFFER, NAME, LEAST = 3 };
    const Value *in = call->values;
    if (in[BUFFER].object->range.length >= in[LEAST].number)
        return;
    g_autofree char *name = object_text(in[NAME].object);
    host_fail(host, "%s needs %" G_GUINT64_FORMAT " bytes for its %s, but got %" G_GUINT64_FORMAT,
              host->request->name, in[LEAST].number, name, in[BUFFER].object->range.length);
}

/* From the last arguments: an element, an encoding and the dimensions. */
static Object *describe(Host *host, const Call *call, size_t first, Object *buffer)
{
    const Value *in = call->values + first;
    Object *view = view_new(host, buffer, (uint32_t)in[0].number, (uint32_t)in[1].number);
    for (size_t i = 0; i < call->repeats[0]; i++)
        g_array_append_val(view->items, in[2 + i].number);
    return view;
}

static void create_view(Host *host, Call *call)
{
    enum { ELEMENT = 3 };
    Object *buffer = object_new_buffer(host, part(host, call->values));
    call->results[0].object = describe(host, call, ELEMENT, buffer);
}

static void assert_view(Host *host, Call *call)
{
    enum { VIEW, NAME, ELEMENT };
    const Object *view = call->values[VIEW].object;
    const Object *wanted = describe(host, call, ELEMENT, NULL);
    if (view_fits(view, wanted))
        return;
    g_autofree char *name = object_text(call->values[NAME].object);
    g_autofree char *wanted_text = view_text(wanted);
    g_autofree char *text = view_text(view);
    host_fail(host, "%s takes %s for its %s, but got %s", host->request->name, wanted_text, name,
              text);
}

static void get_buffer(Host *host, Call *call)
{
    call->results[0].object = call->values[0].object->buffer;
}

static void get_element(Host *host, Call *call)
{
    call->results[0].number = call->values[0].object->element;
}

static void get_encoding(Host *host, Call *call)
{
    call->results[0].number = call->values[0].object->encoding;
}

static void get_rank(Host *host, Call *call)
{
    call->results[0].number = call->values[0].object->items->len;
}

/* A module asks before it asserts the rank, so one that is missing is 0, as in IREE. */
static void get_dimension(Host *host, Call *call)
{
    const GArray *dimensions = call->values[0].object->items;
    uint64_t axis = call->values[1].number;
    if (axis < dimensions->len)
        call->results[0].number = g_array_index(dimensions, uint64_t, axis);
}

/* No buffer is ever said to have lost its last user, as the packer sees when its uses end. */
const Service buffer_services[] = {
    {"hal.allocator.allocate", "rnnnn", "r", allocate},
    {"hal.allocator.import", "rnnnnTnn", "r", import},
    {"hal.device.queue.alloca", "rnrrnnnnn", "r", allocate_in_queue},
    {"hal.device.queue.dealloca", "rnrrBn", ""},
    {"hal.ex.file.from_memory", "rnnTnnn", "r", open_file},
    {"hal.buffer.allocation.discard", "B", "n"},
    {"hal.buffer.allocation.is_terminal", "B", "n"},
    {"hal.buffer.allocation.preserve", "B", ""},
    {"hal.buffer.assert", "BTrnnn", "", assert_buffer},
    {"hal.buffer.length", "B", "n", measure},
    {"hal.buffer.load", "Bnn", "n", load},
    {"hal.buffer.store", "nBnn", "", store},
    {"hal.buffer.subspan", "Bnn", "r", subspan},
    {"hal.buffer_view.assert", "VTnnCnD", "", assert_view},
    {"hal.buffer_view.buffer", "V", "r", get_buffer},
    {"hal.buffer_view.create", "BnnnnCnD", "r", create_view},
    {"hal.buffer_view.dim", "Vn", "n", get_dimension},
    {"hal.buffer_view.element_type", "V", "n", get_element},
    {"hal.buffer_view.encoding_type", "V", "n", get_encoding},
    {"hal.buffer_view.rank", "V", "n", get_rank},
    {"hal.buffer_view.trace", "TCVD", ""},
    {0},
};
