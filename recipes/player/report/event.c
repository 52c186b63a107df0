#include "recipes/player/report/event.h"

#include <inttypes.h>
#include <signal.h>

#define NO_OFFSET UINT64_MAX
#define ILLEGAL_INSTRUCTION 2 /* as mcause */
#define INTERRUPT ((uint64_t)1 << 63)

const char *const event_words[EVENT_KINDS] = {
    [EVENT_TRAP] = "trap",   [EVENT_SIGNAL] = "signal",   [EVENT_FAILED] = "failed",
    [EVENT_STUCK] = "stuck", [EVENT_VECTORS] = "vectors", [EVENT_STACK] = "stack",
    [EVENT_BUSY] = "busy",   [EVENT_ENTERED] = "entered", [EVENT_LEFT] = "left",
};

typedef struct {
    uint64_t cause;
    const char *words;
    bool has_address; /* as the event's value */
} Cause;

/* RISC-V's mcause. */
static const Cause traps[] = {
    {0, "misaligned instruction address", true},
    {1, "instruction access fault", true},
    {3, "breakpoint", false},
    {4, "misaligned load", true},
    {5, "load access fault", true},
    {6, "misaligned store", true},
    {7, "store access fault", true},
    {8, "environment call from user mode", false},
    {9, "environment call from supervisor mode", false},
    {11, "environment call from machine mode", false},
    {12, "instruction page fault", true},
    {13, "load page fault", true},
    {15, "store page fault", true},
    {18, "software check", false},
    {19, "hardware error", false},
    {0},
};

/* Linux numbers these alike on all of the players' architectures. */
static const Cause signals[] = {
    {SIGSEGV, "segmentation fault (SIGSEGV)", true},
    {SIGBUS, "bus error (SIGBUS)", true},
    {SIGFPE, "arithmetic exception (SIGFPE)", false},
    {SIGTRAP, "breakpoint (SIGTRAP)", false},
    {SIGABRT, "abort (SIGABRT)", false},
    {SIGTERM, "termination (SIGTERM)", false},
    {SIGINT, "interruption (SIGINT)", false},
    {0},
};

Event *event_read(EventKind kind, Fields *fields)
{
    Event *event = g_new0(Event, 1);
    event->kind = kind;
    event->cause = fields_number(fields);
    event->value = fields_number(fields);
    event->offset = NO_OFFSET;
    if (fields_remain(fields)) {
        event->offset = fields_number(fields);
        event->instruction = fields_small_number(fields);
        for (size_t axis = 0; axis < G_N_ELEMENTS(event->workgroup); axis++)
            event->workgroup[axis] = fields_small_number(fields);
        event->name = fields_word(fields);
        event->source = fields_remain(fields) ? fields_rest(fields) : NULL;
    }
    if (!fields_were_whole(fields))
        g_clear_pointer(&event, event_free);
    return event;
}

void event_free(Event *event)
{
    g_free(event->name);
    g_free(event->source);
    g_free(event);
}

bool event_ends_run(const Event *event)
{
    return event->kind < EVENT_BUSY;
}

/* By the major opcode, and for loads and stores by the width. */
static const char *riscv_family(uint32_t word)
{
    uint32_t opcode = word & 0x7f;
    uint32_t width = word >> 12 & 7;
    if (opcode == 0x0b || opcode == 0x2b || opcode == 0x5b || opcode == 0x7b)
        return " (an accelerator's)";
    bool moves_vector = (opcode == 0x07 || opcode == 0x27) && (width == 0 || width > 4);
    return opcode == 0x57 || moves_vector ? " (a vector unit's)" : "";
}

/* The player reads four bytes, whatever the instruction's length. */
static void append_instruction(GString *out, uint32_t word, bool is_riscv)
{
    if (!is_riscv)
        g_string_append_printf(out, " at the bytes %02x %02x %02x %02x", word & 0xff,
                               word >> 8 & 0xff, word >> 16 & 0xff, word >> 24);
    else if ((word & 3) != 3)
        g_string_append_printf(out, " 0x%04x", word & 0xffff);
    else
        g_string_append_printf(out, " 0x%08x%s", word, riscv_family(word));
}

static void append_illegal_instruction(GString *out, const Event *event, bool is_riscv)
{
    g_string_append(out, "illegal instruction");
    if (event->offset != NO_OFFSET)
        append_instruction(out, event->instruction, is_riscv);
    else if (event->kind == EVENT_TRAP && event->value)
        append_instruction(out, (uint32_t)event->value, is_riscv); /* mtval has it, or 0 */
}

static void append_cause(GString *out, const Event *event, const Cause *causes)
{
    FOR_EACH_ROW (Cause, row, causes, words) {
        if (row->cause != event->cause)
            continue;
        g_string_append(out, row->words);
        if (row->has_address)
            g_string_append_printf(out, " at address 0x%" PRIx64, event->value);
        return;
    }
    const char *kind = event->cause & INTERRUPT ? "interrupt" : event_words[event->kind];
    g_string_append_printf(out, "%s %" PRIu64, kind, event->cause & ~INTERRUPT);
}

static void append_vectors(GString *out, const Event *event)
{
    g_string_append_printf(out, "the code needs vectors of %" PRIu64 " bits, but the processor",
                           event->value);
    if (event->cause)
        g_string_append_printf(out, "'s have %" PRIu64 "; compile it for that length",
                               event->cause);
    else
        g_string_append(out, " has none; compile it without vectors");
}

/* Gives whether that has named the instruction. */
static bool append_what_happened(GString *out, const Event *event, bool is_riscv)
{
    bool is_trap = event->kind == EVENT_TRAP;
    bool is_signal = event->kind == EVENT_SIGNAL;
    if ((is_trap && event->cause == ILLEGAL_INSTRUCTION) || (is_signal && event->cause == SIGILL)) {
        append_illegal_instruction(out, event, is_riscv);
        return true;
    }
    if (is_trap || is_signal)
        append_cause(out, event, is_trap ? traps : signals);
    else if (event->kind == EVENT_FAILED)
        g_string_append_printf(out, "failure with status %" PRId32, (int32_t)event->cause);
    else if (event->kind == EVENT_STUCK)
        g_string_append(out, "a hang");
    else if (event->kind == EVENT_BUSY)
        g_string_append(out, "the run ended while busy");
    else if (event->kind == EVENT_ENTERED)
        g_string_append(out, "the run ended");
    else if (event->kind == EVENT_VECTORS)
        append_vectors(out, event);
    else
        g_string_append(out, "a dispatch overran the stack, so the outputs may be wrong");
    return false;
}

static void append_place(GString *out, const Event *event)
{
    g_string_append(out, event->name);
    const char *colon = event->source ? strrchr(event->source, ':') : NULL;
    if (colon)
        g_string_append_printf(out, ", line %s of %.*s", colon + 1, (int)(colon - event->source),
                               event->source);
    if (event->offset != NO_OFFSET)
        g_string_append_printf(out, ", at offset 0x%" PRIx64, event->offset);
    /* A fill, a copy and a dispatch that has not begun have no workgroup. */
    if (event->offset != NO_OFFSET || event->kind == EVENT_FAILED)
        g_string_append_printf(out, ", workgroup %u,%u,%u", event->workgroup[0],
                               event->workgroup[1], event->workgroup[2]);
}

void event_append_fault(GString *out, const Event *event, bool is_riscv)
{
    is_riscv |= event->kind == EVENT_TRAP;
    bool has_instruction = append_what_happened(out, event, is_riscv);
    if (!event->name)
        return;
    g_string_append(out, " in ");
    append_place(out, event);
    if (!has_instruction && event->offset != NO_OFFSET) {
        g_string_append(out, ", instruction");
        append_instruction(out, event->instruction, is_riscv);
    }
}
