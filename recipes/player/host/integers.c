/* The virtual machine's arithmetic on integers. All is done in 64 bits: the letters of the operands
 * say how those of 32 are extended, and that of the result cuts it. */
#include "recipes/player/host/operations.h"

#define MOST_OPERANDS 3

typedef enum {
    SAME,
    ADD,
    SUBTRACT,
    MULTIPLY,
    MULTIPLY_ADD,
    DIVIDE,
    DIVIDE_UNSIGNED,
    REMAINDER,
    REMAINDER_UNSIGNED,
    NOT,
    AND,
    OR,
    XOR,
    SHIFT_LEFT,
    SHIFT_RIGHT,
    SHIFT_RIGHT_UNSIGNED,
    LOW_8,
    LOW_16,
    SIGNED_8,
    SIGNED_16,
    LEADING_ZEROS,
    ABSOLUTE,
    EQUAL,
    UNEQUAL,
    LESS,
    LESS_UNSIGNED,
    NONZERO,
    LEAST,
    LEAST_UNSIGNED,
    MOST,
    MOST_UNSIGNED,
} Rule;

typedef struct {
    Rule rule;
    char operands[MOST_OPERANDS + 1]; /* empty for an opcode that is not here */
    char result;
} Formula;

static const Formula formulas[OPCODES] = {
    [0x22] = {ADD, "ii", 'i'},
    [0x23] = {SUBTRACT, "ii", 'i'},
    [0x24] = {MULTIPLY, "ii", 'i'},
    [0x25] = {DIVIDE, "ii", 'i'},
    [0x26] = {DIVIDE_UNSIGNED, "uu", 'i'},
    [0x27] = {REMAINDER, "ii", 'i'},
    [0x28] = {REMAINDER_UNSIGNED, "uu", 'i'},
    [0x29] = {MULTIPLY_ADD, "iii", 'i'},
    [0x2a] = {ADD, "II", 'I'},
    [0x2b] = {SUBTRACT, "II", 'I'},
    [0x2c] = {MULTIPLY, "II", 'I'},
    [0x2d] = {DIVIDE, "II", 'I'},
    [0x2e] = {DIVIDE_UNSIGNED, "II", 'I'},
    [0x2f] = {REMAINDER, "II", 'I'},
    [0x30] = {REMAINDER_UNSIGNED, "II", 'I'},
    [0x31] = {MULTIPLY_ADD, "III", 'I'},
    [0x32] = {NOT, "i", 'i'},
    [0x33] = {AND, "ii", 'i'},
    [0x34] = {OR, "ii", 'i'},
    [0x35] = {XOR, "ii", 'i'},
    [0x36] = {NOT, "I", 'I'},
    [0x37] = {AND, "II", 'I'},
    [0x38] = {OR, "II", 'I'},
    [0x39] = {XOR, "II", 'I'},
    [0x3a] = {SHIFT_LEFT, "iu", 'i'},
    [0x3b] = {SHIFT_RIGHT, "iu", 'i'},
    [0x3c] = {SHIFT_RIGHT_UNSIGNED, "uu", 'i'},
    [0x3d] = {SHIFT_LEFT, "Iu", 'I'},
    [0x3e] = {SHIFT_RIGHT, "Iu", 'I'},
    [0x3f] = {SHIFT_RIGHT_UNSIGNED, "Iu", 'I'},
    [0x40] = {LOW_8, "i", 'i'},
    [0x41] = {LOW_16, "i", 'i'},
    [0x42] = {SAME, "I", 'i'},
    [0x43] = {SIGNED_8, "i", 'i'},
    [0x44] = {LOW_8, "i", 'i'},
    [0x45] = {SIGNED_16, "i", 'i'},
    [0x46] = {LOW_16, "i", 'i'},
    [0x47] = {SAME, "i", 'I'},
    [0x48] = {SAME, "u", 'I'},
    [0x49] = {EQUAL, "ii", 'i'},
    [0x4a] = {UNEQUAL, "ii", 'i'},
    [0x4b] = {LESS, "ii", 'i'},
    [0x4c] = {LESS_UNSIGNED, "uu", 'i'},
    [0x4d] = {NONZERO, "i", 'i'},
    [0x4e] = {EQUAL, "II", 'i'},
    [0x4f] = {UNEQUAL, "II", 'i'},
    [0x50] = {LESS, "II", 'i'},
    [0x51] = {LESS_UNSIGNED, "II", 'i'},
    [0x52] = {NONZERO, "I", 'i'},
    [0x75] = {LEADING_ZEROS, "u", 'i'},
    [0x76] = {LEADING_ZEROS, "I", 'I'},
    [0x77] = {ABSOLUTE, "i", 'i'},
    [0x78] = {ABSOLUTE, "I", 'I'},
    [0x7a] = {LEAST, "ii", 'i'},
    [0x7b] = {LEAST_UNSIGNED, "uu", 'i'},
    [0x7c] = {MOST, "ii", 'i'},
    [0x7d] = {MOST_UNSIGNED, "uu", 'i'},
    [0x7e] = {LEAST, "II", 'I'},
    [0x7f] = {LEAST_UNSIGNED, "II", 'I'},
    [0x80] = {MOST, "II", 'I'},
    [0x81] = {MOST_UNSIGNED, "II", 'I'},
};

/* The least number divided by -1 overflows, which C leaves undefined. */
static uint64_t divide(Host *host, Rule rule, uint64_t a, uint64_t b)
{
    if (!b) {
        host_damaged(host, "divides by zero");
        return 0;
    }
    bool negates = b == UINT64_MAX;
    switch (rule) {
    case DIVIDE:
        return negates ? -a : (uint64_t)((int64_t)a / (int64_t)b);
    case REMAINDER:
        return negates ? 0 : (uint64_t)((int64_t)a % (int64_t)b);
    case DIVIDE_UNSIGNED:
        return a / b;
    default:
        return a % b;
    }
}

static uint64_t compare(Rule rule, uint64_t a, uint64_t b)
{
    bool is_less = (int64_t)a < (int64_t)b;
    switch (rule) {
    case EQUAL:
        return a == b;
    case UNEQUAL:
        return a != b;
    case LESS:
        return is_less;
    case LESS_UNSIGNED:
        return a < b;
    case LEAST:
        return is_less ? a : b;
    case LEAST_UNSIGNED:
        return MIN(a, b);
    case MOST:
        return is_less ? b : a;
    default:
        return MAX(a, b);
    }
}

static uint64_t transform(Rule rule, uint64_t a, unsigned bits)
{
    switch (rule) {
    case NOT:
        return ~a;
    case LOW_8:
        return (uint8_t)a;
    case LOW_16:
        return (uint16_t)a;
    case SIGNED_8:
        return (uint64_t)(int8_t)a;
    case SIGNED_16:
        return (uint64_t)(int16_t)a;
    case LEADING_ZEROS:
        return a ? bits - g_bit_storage(a) : bits;
    case ABSOLUTE:
        return (int64_t)a < 0 ? -a : a;
    case NONZERO:
        return a != 0;
    default:
        return a;
    }
}

static uint64_t compute(Host *host, const Formula *formula, const uint64_t *operands)
{
    uint64_t a = operands[0];
    uint64_t b = operands[1];
    unsigned bits = letter_is_wide(formula->result) ? 64 : 32;
    if (!formula->operands[1])
        return transform(formula->rule, a, bits);
    switch (formula->rule) {
    case ADD:
        return a + b;
    case SUBTRACT:
        return a - b;
    case MULTIPLY:
        return a * b;
    case MULTIPLY_ADD:
        return a * b + operands[2];
    case AND:
        return a & b;
    case OR:
        return a | b;
    case XOR:
        return a ^ b;
    case SHIFT_LEFT:
        return a << b % bits;
    case SHIFT_RIGHT:
        return (uint64_t)((int64_t)a >> b % bits);
    case SHIFT_RIGHT_UNSIGNED:
        return a >> b % bits;
    case DIVIDE:
    case DIVIDE_UNSIGNED:
    case REMAINDER:
    case REMAINDER_UNSIGNED:
        return divide(host, formula->rule, a, b);
    default:
        return compare(formula->rule, a, b);
    }
}

bool integers_compute(Frame *frame, unsigned opcode)
{
    const Formula *formula = &formulas[opcode];
    if (!*formula->operands)
        return false;
    uint64_t operands[MOST_OPERANDS] = {0};
    for (size_t i = 0; formula->operands[i]; i++)
        operands[i] = frame_number(frame, formula->operands[i]);
    frame_result(frame, formula->result,
                 (Value){.number = compute(frame->host, formula, operands)});
    return true;
}
