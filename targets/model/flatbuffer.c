#include "targets/model/flatbuffer.h"

#define OFFSET_SIZE sizeof(uint32_t)
#define SLOT_SIZE sizeof(uint16_t)
#define FIRST_FIELD_SLOT 2 /* a vtable begins with its own size and the table's */

static bool holds(FlatBuffer *buffer, size_t at, size_t size)
{
    bool is_inside = at <= buffer->size && size <= buffer->size - at;
    buffer->is_damaged |= !is_inside;
    return is_inside;
}

uint64_t flat_number_at(FlatBuffer *buffer, size_t at, size_t width)
{
    uint64_t little_endian = 0;
    if (holds(buffer, at, width))
        memcpy(&little_endian, buffer->bytes + at, width);
    return GUINT64_FROM_LE(little_endian);
}

/* Where the offset that is at `at` leads. */
static size_t follow(FlatBuffer *buffer, size_t at)
{
    return at + flat_number_at(buffer, at, OFFSET_SIZE);
}

/* 0 if it is absent. */
static size_t field_place(FlatBuffer *buffer, FlatTable table, int field)
{
    if (!table)
        return 0;
    int32_t distance = (int32_t)flat_number_at(buffer, table, OFFSET_SIZE);
    size_t vtable = table - (size_t)distance;
    size_t slot = (size_t)(FIRST_FIELD_SLOT + field) * SLOT_SIZE;
    if (slot >= flat_number_at(buffer, vtable, SLOT_SIZE))
        return 0;
    size_t offset = flat_number_at(buffer, vtable + slot, SLOT_SIZE);
    return offset ? table + offset : 0;
}

FlatTable flat_root(FlatBuffer *buffer)
{
    return follow(buffer, 0);
}

uint64_t flat_number(FlatBuffer *buffer, FlatTable table, int field, size_t width)
{
    size_t place = field_place(buffer, table, field);
    return place ? flat_number_at(buffer, place, width) : 0;
}

FlatTable flat_table(FlatBuffer *buffer, FlatTable table, int field)
{
    size_t place = field_place(buffer, table, field);
    return place ? follow(buffer, place) : 0;
}

FlatVector flat_structs(FlatBuffer *buffer, FlatTable table, int field, size_t item_size)
{
    size_t place = field_place(buffer, table, field);
    if (!place)
        return (FlatVector){0};
    size_t header = follow(buffer, place);
    FlatVector vector = {.start = header + OFFSET_SIZE,
                         .count = flat_number_at(buffer, header, OFFSET_SIZE)};
    return holds(buffer, vector.start, vector.count * item_size) ? vector : (FlatVector){0};
}

FlatVector flat_bytes(FlatBuffer *buffer, FlatTable table, int field)
{
    return flat_structs(buffer, table, field, 1);
}

FlatVector flat_tables(FlatBuffer *buffer, FlatTable table, int field)
{
    return flat_structs(buffer, table, field, OFFSET_SIZE);
}

char *flat_text(FlatBuffer *buffer, FlatTable table, int field)
{
    FlatVector text = flat_bytes(buffer, table, field);
    return g_strndup(buffer->bytes + text.start, text.count);
}

FlatTable flat_item(FlatBuffer *buffer, FlatVector tables, size_t index)
{
    if (index < tables.count)
        return follow(buffer, tables.start + index * OFFSET_SIZE);
    buffer->is_damaged = true;
    return 0;
}
