/* qemu before 8 aborts on a vector conversion whose rounding is part of the instruction. Each
 * becomes a jump to a stub, which sets that rounding for a conversion that has none of its own.
 * Kernels use neither tp nor gp, as they have no thread-local storage and no global pointer. */
#include "recipes/player/code/executable.h"
#include "recipes/player/code/loaded.h"

#define SET_ROUNDING_TO_ZERO 0x0020d273U /* fsrmi tp, 1 */
#define RESTORE_ROUNDING 0x00221073U     /* fsrm tp */
#define ADD_TO_GP 0x00018193U            /* addi gp, gp, 0 */
#define JUMP 0x0000006fU                 /* j . */
#define TOWARD_ZERO_BITS 0x00030000U
#define JUMP_REACH (1 << 20)
#define INSTRUCTION_SIZE sizeof(uint32_t)

/* The jump to a stub takes the place of the conversion, so this is also what a stub costs. */
#define STUB_INSTRUCTIONS 5U
#define STUB_SIZE (STUB_INSTRUCTIONS * INSTRUCTION_SIZE)

static uint32_t jump(uint64_t from, uint64_t to)
{
    uint32_t offset = (uint32_t)(to - from);
    return JUMP | (offset & 0x100000) << 11 | (offset & 0x7fe) << 20 | (offset & 0x800) << 9 |
           (offset & 0xff000);
}

static void divert(Loaded *loaded, uint64_t conversion)
{
    uint64_t stub = loaded->memory->len;
    uint32_t word = (uint32_t)span_number(loaded_span(loaded), conversion, INSTRUCTION_SIZE);
    uint32_t code[STUB_INSTRUCTIONS] = {
        SET_ROUNDING_TO_ZERO,
        word & ~TOWARD_ZERO_BITS,
        RESTORE_ROUNDING,
        ADD_TO_GP | STUB_INSTRUCTIONS << 20,
        jump(stub + STUB_SIZE - INSTRUCTION_SIZE, conversion + INSTRUCTION_SIZE),
    };
    g_byte_array_append(loaded->memory, (const guint8 *)code, sizeof code);
    uint32_t diversion = jump(conversion, stub);
    memcpy(loaded->memory->data + conversion, &diversion, sizeof diversion);
}

bool executable_trips_old_qemu(const Executable *executable)
{
    return executable->loaded->truncations->len > 0;
}

bool executable_suit_old_qemu(Executable *executable, GError **error)
{
    Loaded *loaded = executable->loaded;
    GArray *conversions = loaded->truncations;
    if (conversions->len == 0)
        return true;
    static const guint8 padding[INSTRUCTION_SIZE];
    guint padding_size = -loaded->memory->len % INSTRUCTION_SIZE;
    uint64_t stubs = loaded->memory->len + padding_size;
    for (guint i = 0; i < conversions->len; i++)
        if (stubs + (i + 1) * STUB_SIZE - g_array_index(conversions, uint64_t, i) >= JUMP_REACH)
            return fail(error, ENOTSUP,
                        "qemu before version 8 aborts on this model's vector conversions, and its "
                        "code is too large to work around that; use a newer qemu, the backend "
                        "spike, or a scalar variant");

    g_byte_array_append(loaded->memory, padding, padding_size);
    for (guint i = 0; i < conversions->len; i++)
        divert(loaded, g_array_index(conversions, uint64_t, i));
    g_array_set_size(conversions, 0);
    executable->size = loaded->memory->len;
    return true;
}
