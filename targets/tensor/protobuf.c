#include "targets/tensor/protobuf.h"

#define LONGEST_VARINT 10
#define WIRE_BITS 3

static bool stop_at_damage(ProtoBytes *bytes)
{
    bytes->size = 0;
    bytes->is_damaged = true;
    return false;
}

static bool skip(ProtoBytes *bytes, uint64_t size)
{
    if (size > bytes->size)
        return stop_at_damage(bytes);
    bytes->data += size;
    bytes->size -= size;
    return true;
}

static bool take_varint(ProtoBytes *bytes, uint64_t *value)
{
    *value = 0;
    for (size_t i = 0; i < MIN(bytes->size, LONGEST_VARINT); i++) {
        *value |= (uint64_t)(bytes->data[i] & 0x7f) << (7 * i);
        if (bytes->data[i] < 0x80)
            return skip(bytes, i + 1);
    }
    return stop_at_damage(bytes);
}

static bool take_number(ProtoBytes *bytes, ProtoWire wire, uint64_t *value)
{
    if (wire == PROTO_VARINT)
        return take_varint(bytes, value);
    if (wire != PROTO_FIXED32 && wire != PROTO_FIXED64)
        return stop_at_damage(bytes);
    const uint8_t *start = bytes->data;
    size_t size = wire == PROTO_FIXED32 ? sizeof(uint32_t) : sizeof(uint64_t);
    if (!skip(bytes, size))
        return false;
    uint64_t little_endian = 0;
    memcpy(&little_endian, start, size);
    *value = GUINT64_FROM_LE(little_endian);
    return true;
}

bool proto_next(ProtoBytes *message, ProtoField *field)
{
    uint64_t tag = 0;
    if (!message->size || !take_varint(message, &tag))
        return false;
    if (tag >> WIRE_BITS == 0 || tag > UINT32_MAX)
        return stop_at_damage(message);
    *field = (ProtoField){.number = (uint32_t)tag >> WIRE_BITS, .wire = tag % (1 << WIRE_BITS)};

    uint64_t length = 0;
    bool has_length = field->wire == PROTO_BYTES;
    if (has_length && !take_varint(message, &length))
        return false;
    const uint8_t *start = message->data;
    bool is_whole =
        has_length ? skip(message, length) : take_number(message, field->wire, &field->value);
    field->bytes = (ProtoBytes){.data = start, .size = (size_t)(message->data - start)};
    return is_whole;
}

ProtoField proto_find(ProtoBytes *message, uint32_t number)
{
    ProtoField found = {.bytes.data = (const uint8_t *)""};
    ProtoField field;
    while (proto_next(message, &field))
        if (field.number == number)
            found = field;
    return found;
}

bool proto_next_number(ProtoBytes *numbers, ProtoWire wire, uint64_t *value)
{
    return numbers->size && take_number(numbers, wire, value);
}

bool proto_is_bytes(const ProtoField *field, uint32_t number)
{
    return field->number == number && field->wire == PROTO_BYTES;
}

char *proto_text(const ProtoField *field)
{
    return g_utf8_make_valid((const char *)field->bytes.data, (gssize)field->bytes.size);
}
