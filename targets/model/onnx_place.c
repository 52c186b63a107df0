#include "targets/model/onnx_place.h"

#include "targets/model/reading.h"

#define FARTHEST (INT64_MAX / 2) /* so that an offset and a length can be added */

/* The numbers in onnx.proto. */
enum { TENSOR_EXTERNAL_DATA = 13, TENSOR_DATA_LOCATION = 14 };
enum { ENTRY_KEY = 1, ENTRY_VALUE = 2 };
enum { LOCATION_EXTERNAL = 1 };

/* A file's name need not be UTF-8. */
static char *text_of(ProtoBytes entry, uint32_t number)
{
    ProtoBytes text = proto_find(&entry, number).bytes;
    return g_strndup((const char *)text.data, text.size);
}

/* The value of that key among the tensor's `external_data`; or NULL. */
static char *find_entry(ProtoBytes tensor, const char *key)
{
    ProtoField entry;
    while (proto_next(&tensor, &entry)) {
        if (!proto_is_bytes(&entry, TENSOR_EXTERNAL_DATA))
            continue;
        g_autofree char *own = text_of(entry.bytes, ENTRY_KEY);
        if (streq(own, key))
            return text_of(entry.bytes, ENTRY_VALUE);
    }
    return NULL;
}

static int64_t find_number(ProtoBytes tensor, const char *key)
{
    g_autofree char *text = find_entry(tensor, key);
    int64_t number = text ? g_ascii_strtoll(text, NULL, 10) : 0;
    return CLAMP(number, 0, FARTHEST);
}

void onnx_place_note(Interface *interface, ProtoBytes tensor, int64_t count, int bits_each)
{
    ProtoBytes fields = tensor;
    if (proto_find(&fields, TENSOR_DATA_LOCATION).value != LOCATION_EXTERNAL)
        return;
    g_autofree char *file = find_entry(tensor, "location");
    if (!file)
        return;
    int64_t length = find_number(tensor, "length");
    int64_t bits = 0;
    if (!length && count > 0 && !__builtin_mul_overflow(count, bits_each, &bits))
        length = bits / CHAR_BIT;
    interface_note_weights_file(interface, file, find_number(tensor, "offset") + length);
}
