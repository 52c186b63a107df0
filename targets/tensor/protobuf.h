/* Reading the fields of a protobuf message in place. Nothing is copied, nothing is read beyond the
 * message, and sizes are not limited to 2 GB.
 *
 *     ProtoField field;
 *     while (proto_next(&message, &field))
 *         ...
 *     if (message.is_damaged)
 *         ... */
#pragma once

#include "core/base/base.h"

/* What is left to read of a message, or of any other field that has a length. */
typedef struct {
    const uint8_t *data;
    size_t size;
    bool is_damaged; /* reading stopped at something that is cut short, or is no protobuf */
} ProtoBytes;

typedef enum {
    PROTO_VARINT = 0,
    PROTO_FIXED64 = 1,
    PROTO_BYTES = 2, /* a string, a message or packed numbers */
    PROTO_FIXED32 = 5,
} ProtoWire;

typedef struct {
    uint32_t number;
    ProtoWire wire;
    uint64_t value;   /* 0 for PROTO_BYTES. A negative int32 or int64 is (int64_t)value. */
    ProtoBytes bytes; /* for PROTO_BYTES its content, else the encoded number */
} ProtoField;

/* False at the end of the message, and where it is damaged. */
bool proto_next(ProtoBytes *message, ProtoField *field);

/* Reads to the end, for a field that is not repeated. If that is absent, it is empty and its own
 * number is 0. */
ProtoField proto_find(ProtoBytes *message, uint32_t number);

/* The next number in the `bytes` of a repeated field, packed or not. `wire` is that of one number.
 */
bool proto_next_number(ProtoBytes *numbers, ProtoWire wire, uint64_t *value);

/* Whether the field has that number and a length, as a string or a message does. */
bool proto_is_bytes(const ProtoField *field, uint32_t number);

/* A copy of a string field, made valid UTF-8. */
char *proto_text(const ProtoField *field);
