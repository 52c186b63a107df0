/* The virtual machine's arithmetic on floats of 32 bits, which rounds as IREE's does. */
#include "recipes/player/host/operations.h"

#include <math.h>

#define TWO_TO_THE_63 0x1p63F

typedef enum {
    UNKNOWN,
    UNARY,
    BINARY,
    MULTIPLY_ADD,
    COMPARISON,
    IS_NAN,
    SAME_BITS,
    FROM_SIGNED,
    FROM_UNSIGNED,
    TO_INTEGER,
} Form;

/* How two floats can relate. */
enum { LESS = 1, EQUAL = 2, GREATER = 4, UNORDERED = 8 };

typedef struct {
    Form form;
    float (*unary)(float);
    float (*binary)(float, float);
    unsigned relations; /* for which a comparison holds */
    char integer;       /* the letter of what a conversion takes or gives */
} Formula;

static float add(float a, float b)
{
    return a + b;
}

static float subtract(float a, float b)
{
    return a - b;
}

static float multiply(float a, float b)
{
    return a * b;
}

static float divide(float a, float b)
{
    return a / b;
}

static float least(float a, float b)
{
    return b < a ? b : a;
}

static float most(float a, float b)
{
    return a < b ? b : a;
}

static float negate(float a)
{
    return -a;
}

static float inverse_root(float a)
{
    return 1 / sqrtf(a);
}

static const Formula formulas[OPCODES] = {
    [F32(0x0a)] = {BINARY, .binary = add},
    [F32(0x0b)] = {BINARY, .binary = subtract},
    [F32(0x0c)] = {BINARY, .binary = multiply},
    [F32(0x0d)] = {BINARY, .binary = divide},
    [F32(0x0e)] = {BINARY, .binary = remainderf},
    [F32(0x0f)] = {MULTIPLY_ADD},
    [F32(0x10)] = {UNARY, fabsf},
    [F32(0x11)] = {UNARY, negate},
    [F32(0x12)] = {UNARY, ceilf},
    [F32(0x13)] = {UNARY, floorf},
    [F32(0x14)] = {FROM_SIGNED, .integer = 'i'},
    [F32(0x15)] = {FROM_UNSIGNED, .integer = 'u'},
    [F32(0x16)] = {TO_INTEGER, .integer = 'i'},
    [F32(0x17)] = {TO_INTEGER, .integer = 'u'},
    [F32(0x18)] = {SAME_BITS},
    [F32(0x19)] = {SAME_BITS},
    [F32(0x1a)] = {UNARY, atanf},
    [F32(0x1b)] = {BINARY, .binary = atan2f},
    [F32(0x1c)] = {UNARY, cosf},
    [F32(0x1d)] = {UNARY, sinf},
    [F32(0x1e)] = {UNARY, expf},
    [F32(0x1f)] = {UNARY, exp2f},
    [F32(0x20)] = {UNARY, expm1f},
    [F32(0x21)] = {UNARY, logf},
    [F32(0x22)] = {UNARY, log10f},
    [F32(0x23)] = {UNARY, log1pf},
    [F32(0x24)] = {UNARY, log2f},
    [F32(0x25)] = {BINARY, .binary = powf},
    [F32(0x26)] = {UNARY, inverse_root},
    [F32(0x27)] = {UNARY, sqrtf},
    [F32(0x28)] = {UNARY, tanhf},
    [F32(0x29)] = {UNARY, erff},
    [F32(0x2a)] = {COMPARISON, .relations = EQUAL},
    [F32(0x2b)] = {COMPARISON, .relations = EQUAL | UNORDERED},
    [F32(0x2c)] = {COMPARISON, .relations = LESS | GREATER | UNORDERED}, /* though called ordered */
    [F32(0x2d)] = {COMPARISON, .relations = LESS | GREATER | UNORDERED},
    [F32(0x2e)] = {COMPARISON, .relations = LESS},
    [F32(0x2f)] = {COMPARISON, .relations = LESS | UNORDERED},
    [F32(0x30)] = {COMPARISON, .relations = LESS | EQUAL},
    [F32(0x31)] = {COMPARISON, .relations = LESS | EQUAL | UNORDERED},
    [F32(0x32)] = {IS_NAN},
    [F32(0x36)] = {UNARY, roundf},
    [F32(0x37)] = {BINARY, .binary = least},
    [F32(0x38)] = {BINARY, .binary = most},
    [F32(0x39)] = {UNARY, nearbyintf},
    [F32(0x3a)] = {TO_INTEGER, .integer = 'I'},
    [F32(0x3b)] = {TO_INTEGER, .integer = 'I'},
    [F32(0x3c)] = {FROM_SIGNED, .integer = 'I'},
    [F32(0x3d)] = {FROM_UNSIGNED, .integer = 'I'},
};

static float operand(Frame *frame)
{
    uint32_t bits = (uint32_t)frame_number(frame, 'f');
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static uint64_t bits_of(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static unsigned relation(float a, float b)
{
    if (isunordered(a, b))
        return UNORDERED;
    if (a == b)
        return EQUAL;
    return a < b ? LESS : GREATER;
}

/* IREE rounds to the nearest here, and does not cut. */
static uint64_t to_integer(float a)
{
    return a >= TWO_TO_THE_63 && a < 2 * TWO_TO_THE_63 ? (uint64_t)a : (uint64_t)llroundf(a);
}

/* For the forms whose first operand is the float `a`. */
static uint64_t compute(Frame *frame, const Formula *formula, float a)
{
    switch (formula->form) {
    case UNARY:
        return bits_of(formula->unary(a));
    case BINARY:
        return bits_of(formula->binary(a, operand(frame)));
    case MULTIPLY_ADD: {
        float product = a * operand(frame);
        return bits_of(product + operand(frame));
    }
    case COMPARISON:
        return (relation(a, operand(frame)) & formula->relations) != 0;
    case IS_NAN:
        return isnan(a) != 0;
    case TO_INTEGER:
        return to_integer(a);
    default:
        return bits_of(a);
    }
}

bool floats_compute(Frame *frame, unsigned opcode)
{
    const Formula *formula = &formulas[opcode];
    if (formula->form == UNKNOWN)
        return false;
    Value result = {0};
    if (formula->form == FROM_SIGNED)
        result.number = bits_of((float)(int64_t)frame_number(frame, formula->integer));
    else if (formula->form == FROM_UNSIGNED)
        result.number = bits_of((float)frame_number(frame, formula->integer));
    else
        result.number = compute(frame, formula, operand(frame));
    if (formula->form == TO_INTEGER)
        frame_result(frame, formula->integer, result);
    else
        frame_result(frame, 'f', result);
    return true;
}
