#include "recipes/player/host/frame.h"

#define OBJECT_INDEX 0x3fff /* the bit above says "move", which only matters to counted objects */
#define REGISTER_SIZE sizeof(uint16_t)

static bool has_register(Frame *frame, unsigned name, char letter)
{
    const Routine *routine = frame->routine;
    bool exists = letter == 'r'
                      ? name & OBJECT_REGISTER && (name & OBJECT_INDEX) < routine->object_count
                      : name + letter_is_wide(letter) < routine->number_count;
    if (!exists)
        host_damaged(frame->host, "names a register that it does not have");
    return exists;
}

Value frame_get(Frame *frame, unsigned name, char letter)
{
    if (!has_register(frame, name, letter))
        return (Value){0};
    if (letter == 'r')
        return (Value){.object = frame->objects[name & OBJECT_INDEX]};
    uint64_t low = frame->numbers[name];
    if (letter_is_wide(letter))
        return (Value){.number = low | (uint64_t)frame->numbers[name + 1] << 32};
    return (Value){.number = letter == 'u' ? low : (uint64_t)(int32_t)low};
}

void frame_set(Frame *frame, unsigned name, char letter, Value value)
{
    if (!has_register(frame, name, letter))
        return;
    if (letter == 'r')
        frame->objects[name & OBJECT_INDEX] = value.object;
    else
        frame->numbers[name] = (uint32_t)value.number;
    if (letter_is_wide(letter))
        frame->numbers[name + 1] = (uint32_t)(value.number >> 32);
}

/* Empty if the code ends before. */
static Segment take(Frame *frame, size_t size)
{
    Segment code = frame->routine->code;
    if (frame->at > code.size || size > code.size - frame->at) {
        host_damaged(frame->host, "runs past the end of a function");
        return (Segment){.bytes = code.bytes};
    }
    Segment taken = {.bytes = code.bytes + frame->at, .size = size};
    frame->at += size;
    return taken;
}

uint64_t frame_constant(Frame *frame, size_t width)
{
    Segment taken = take(frame, width);
    uint64_t little_endian = 0;
    memcpy(&little_endian, taken.bytes, taken.size);
    return GUINT64_FROM_LE(little_endian);
}

Value frame_operand(Frame *frame, char letter)
{
    return frame_get(frame, (unsigned)frame_constant(frame, REGISTER_SIZE), letter);
}

uint64_t frame_number(Frame *frame, char letter)
{
    return frame_operand(frame, letter).number;
}

Object *frame_object(Frame *frame, ObjectKind kind)
{
    Object *object = frame_operand(frame, 'r').object;
    return object_check(frame->host, object, kind) ? object : NULL;
}

void frame_result(Frame *frame, char letter, Value value)
{
    frame_set(frame, (unsigned)frame_constant(frame, REGISTER_SIZE), letter, value);
}

Segment frame_text(Frame *frame)
{
    return take(frame, frame_constant(frame, sizeof(uint16_t)));
}

/* Kinds are checked where objects are used. */
void frame_skip_type(Frame *frame)
{
    take(frame, sizeof(uint32_t));
}

Registers frame_registers(Frame *frame, size_t width)
{
    frame->at += frame->at % REGISTER_SIZE;
    size_t count = frame_constant(frame, sizeof(uint16_t)) * width;
    Segment taken = take(frame, count * REGISTER_SIZE);
    host_spend(frame->host, count);
    return (Registers){.bytes = taken.bytes, .count = taken.size / REGISTER_SIZE};
}

unsigned frame_register_at(Frame *frame, Registers registers, size_t index)
{
    uint16_t little_endian = 0;
    if (index < registers.count)
        memcpy(&little_endian, registers.bytes + index * REGISTER_SIZE, REGISTER_SIZE);
    else
        host_damaged(frame->host, "passes too few values");
    return GUINT16_FROM_LE(little_endian);
}
