/* A running routine: its registers, and the decoding of operands from its bytecode. A letter says
 * what a register holds, as in a Convention; `u` is 32 bits without a sign. */
#pragma once

#include "recipes/player/host/host.h"

typedef struct {
    Host *host;
    const Routine *routine;
    size_t at; /* in its code */
    uint32_t *numbers;
    Object **objects;
    Value *results;
    bool has_returned;
} Frame;

/* A list in the bytecode, of numbers of 16 bits. */
typedef struct {
    const char *bytes;
    size_t count;
} Registers;

#define OBJECT_REGISTER 0x8000 /* the bit that marks one */

static inline bool letter_is_wide(char letter)
{
    return letter == 'I' || letter == 'F';
}

Value frame_get(Frame *frame, unsigned name, char letter);
void frame_set(Frame *frame, unsigned name, char letter, Value value);

/* Each of these moves on in the code. */
uint64_t frame_constant(Frame *frame, size_t width);
Value frame_operand(Frame *frame, char letter);
uint64_t frame_number(Frame *frame, char letter);
void frame_result(Frame *frame, char letter, Value value);
Segment frame_text(Frame *frame);
void frame_skip_type(Frame *frame);

/* NULL once anything has failed. */
Object *frame_object(Frame *frame, ObjectKind kind);

/* `width` is the number of registers in each item that the list counts. */
Registers frame_registers(Frame *frame, size_t width);

/* Fails if the list is too short. */
unsigned frame_register_at(Frame *frame, Registers registers, size_t index);
