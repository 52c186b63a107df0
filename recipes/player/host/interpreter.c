/* The loop of the virtual machine, its table, and the operations that choose and branch. */
#include "recipes/player/host/operations.h"

#define PREFIX_F32 0xe0
#define PREFIX_F64 0xe1
#define DEEPEST_CALL 200
#define NO_DEVICE "HAL device `" /* begins the message of a module that finds none that suits */

enum { NEGATED = 1, WITH_TEXT = 1, CONDITIONAL = 1 };

typedef struct {
    size_t target;
    Registers pairs; /* of a source and a destination */
} Branch;

static Branch read_branch(Frame *frame)
{
    size_t target = frame_constant(frame, sizeof(uint32_t));
    return (Branch){.target = target, .pairs = frame_registers(frame, 2)};
}

static void follow(Frame *frame, Branch branch)
{
    for (size_t i = 0; i < branch.pairs.count; i += 2) {
        unsigned source = frame_register_at(frame, branch.pairs, i);
        unsigned destination = frame_register_at(frame, branch.pairs, i + 1);
        char letter = source & OBJECT_REGISTER ? 'r' : 'i';
        frame_set(frame, destination, letter, frame_get(frame, source, letter));
    }
    frame->at = branch.target;
}

/* Also for a breakpoint, which goes on whatever its condition is. */
static void perform_jump(Frame *frame, const Operation *operation)
{
    if (operation->detail == CONDITIONAL)
        frame_number(frame, 'i');
    follow(frame, read_branch(frame));
}

static void perform_branch(Frame *frame, const Operation *operation)
{
    bool holds = frame_number(frame, 'i');
    Branch then = read_branch(frame);
    Branch otherwise = read_branch(frame);
    follow(frame, holds ? then : otherwise);
}

static void perform_branch_table(Frame *frame, const Operation *operation)
{
    uint64_t index = frame_number(frame, 'u');
    Branch branch = read_branch(frame);
    if (index < frame_constant(frame, sizeof(uint16_t)))
        for (uint64_t i = 0; i <= index && host_spend(frame->host, 1); i++)
            branch = read_branch(frame);
    follow(frame, branch);
}

static void perform_zero(Frame *frame, const Operation *operation)
{
    frame_result(frame, operation->letter, (Value){0});
}

static void perform_constant(Frame *frame, const Operation *operation)
{
    size_t width = letter_is_wide(operation->letter) ? sizeof(uint64_t) : sizeof(uint32_t);
    frame_result(frame, operation->letter, (Value){.number = frame_constant(frame, width)});
}

static void perform_select(Frame *frame, const Operation *operation)
{
    bool holds = frame_number(frame, 'i');
    if (operation->letter == 'r')
        frame_skip_type(frame);
    Value then = frame_operand(frame, operation->letter);
    Value otherwise = frame_operand(frame, operation->letter);
    frame_result(frame, operation->letter, holds ? then : otherwise);
}

static void perform_switch(Frame *frame, const Operation *operation)
{
    uint64_t index = frame_number(frame, 'u');
    if (operation->letter == 'r')
        frame_skip_type(frame);
    Value value = frame_operand(frame, operation->letter);
    Registers cases = frame_registers(frame, 1);
    if (index < cases.count)
        value = frame_get(frame, frame_register_at(frame, cases, index), operation->letter);
    frame_result(frame, operation->letter, value);
}

static void perform_assign(Frame *frame, const Operation *operation)
{
    frame_result(frame, 'r', frame_operand(frame, 'r'));
}

static void perform_same(Frame *frame, const Operation *operation)
{
    const Object *left = frame_operand(frame, 'r').object;
    const Object *right = frame_operand(frame, 'r').object;
    bool holds = (left == right) != (operation->detail == NEGATED);
    frame_result(frame, 'i', (Value){.number = holds});
}

static void perform_exists(Frame *frame, const Operation *operation)
{
    frame_result(frame, 'i', (Value){.number = frame_operand(frame, 'r').object != NULL});
}

static void perform_fail(Frame *frame, const Operation *operation)
{
    Host *host = frame->host;
    uint64_t status = frame_number(frame, 'i');
    Segment message = frame_text(frame);
    if (!status)
        return;
    g_autofree char *text = printable_text(message.bytes, message.size);
    if (!g_str_has_prefix(text, NO_DEVICE))
        host_fail(host, "%s stops with: %s", host->request->name, text);
    else if (host->refused && g_str_has_prefix(host->refused, "system-"))
        host_refuse(host, "has a system library, as --iree-llvmcpu-link-embedded=false makes");
    else
        host_refuse(host, "is compiled for %s", host->refused ? host->refused : "several devices");
}

static void perform_nothing(Frame *frame, const Operation *operation)
{
}

/* Discarding references, tracing and printing. */
static void perform_ignore(Frame *frame, const Operation *operation)
{
    if (operation->detail == WITH_TEXT)
        frame_text(frame);
    frame_registers(frame, 1);
}

static const Operation operations[OPCODES] = {
    [0x00] = {perform_global_load, 'i'},
    [0x01] = {perform_global_store, 'i'},
    [0x02] = {perform_global_load, 'i', INDIRECT},
    [0x03] = {perform_global_store, 'i', INDIRECT},
    [0x04] = {perform_global_load, 'I'},
    [0x05] = {perform_global_store, 'I'},
    [0x06] = {perform_global_load, 'I', INDIRECT},
    [0x07] = {perform_global_store, 'I', INDIRECT},
    [0x08] = {perform_global_load, 'r'},
    [0x09] = {perform_global_store, 'r'},
    [0x0a] = {perform_global_load, 'r', INDIRECT},
    [0x0b] = {perform_global_store, 'r', INDIRECT},
    [0x0c] = {perform_zero, 'i'},
    [0x0d] = {perform_constant, 'i'},
    [0x0e] = {perform_zero, 'I'},
    [0x0f] = {perform_constant, 'I'},
    [0x10] = {perform_zero, 'r'},
    [0x11] = {perform_segment},
    [0x12] = {perform_list_new},
    [0x13] = {perform_list_reserve},
    [0x14] = {perform_list_size},
    [0x15] = {perform_list_resize},
    [0x16] = {perform_list_get, 'i'},
    [0x17] = {perform_list_set, 'i'},
    [0x18] = {perform_list_get, 'I'},
    [0x19] = {perform_list_set, 'I'},
    [0x1a] = {perform_list_get, 'r'},
    [0x1b] = {perform_list_set, 'r'},
    [0x1c] = {perform_select, 'i'},
    [0x1d] = {perform_select, 'I'},
    [0x1e] = {perform_select, 'r'},
    [0x1f] = {perform_switch, 'i'},
    [0x20] = {perform_switch, 'I'},
    [0x21] = {perform_switch, 'r'},
    [0x53] = {perform_same},
    [0x54] = {perform_same, .detail = NEGATED},
    [0x55] = {perform_exists},
    [0x56] = {perform_jump},
    [0x57] = {perform_branch},
    [0x58] = {perform_call},
    [0x59] = {perform_call, .detail = VARIADIC},
    [0x5a] = {perform_return},
    [0x5b] = {perform_fail},
    [0x5c] = {perform_import_check},
    [0x5d] = {perform_jump},
    [0x5e] = {perform_ignore, .detail = WITH_TEXT},
    [0x5f] = {perform_ignore, .detail = WITH_TEXT},
    [0x60] = {perform_jump, .detail = CONDITIONAL},
    [0x61] = {perform_jump},
    [0x62] = {perform_bytes_load, 'u', 1},
    [0x63] = {perform_bytes_load, 'i', 1},
    [0x64] = {perform_bytes_load, 'u', 2},
    [0x65] = {perform_bytes_load, 'i', 2},
    [0x66] = {perform_bytes_load, 'u', 4},
    [0x67] = {perform_bytes_load, 'I', 8},
    [0x68] = {perform_bytes_store, 'i', 1},
    [0x69] = {perform_bytes_store, 'i', 2},
    [0x6a] = {perform_bytes_store, 'i', 4},
    [0x6b] = {perform_bytes_store, 'I', 8},
    [0x6c] = {perform_bytes_new},
    [0x6d] = {perform_bytes_clone},
    [0x6e] = {perform_bytes_length},
    [0x6f] = {perform_bytes_copy},
    [0x70] = {perform_bytes_compare},
    [0x71] = {perform_bytes_fill, 'i', 1},
    [0x72] = {perform_bytes_fill, 'i', 2},
    [0x73] = {perform_bytes_fill, 'i', 4},
    [0x74] = {perform_bytes_fill, 'I', 8},
    [0x79] = {perform_nothing}, /* begins a block */
    [0x83] = {perform_branch_table},
    [0x85] = {perform_ignore},
    [0x86] = {perform_assign},
    [0x87] = {perform_call, .detail = YIELDING},
    [0x88] = {perform_call, .detail = VARIADIC | YIELDING},
    [F32(0x00)] = {perform_global_load, 'f'},
    [F32(0x01)] = {perform_global_store, 'f'},
    [F32(0x02)] = {perform_global_load, 'f', INDIRECT},
    [F32(0x03)] = {perform_global_store, 'f', INDIRECT},
    [F32(0x04)] = {perform_zero, 'f'},
    [F32(0x05)] = {perform_constant, 'f'},
    [F32(0x08)] = {perform_select, 'f'},
    [F32(0x09)] = {perform_switch, 'f'},
    [F32(0x33)] = {perform_bytes_load, 'f', 4},
    [F32(0x34)] = {perform_bytes_store, 'f', 4},
    [F32(0x35)] = {perform_bytes_fill, 'f', 4},
};

static void step(Frame *frame)
{
    unsigned first = (unsigned)frame_constant(frame, 1);
    unsigned opcode = first == PREFIX_F32 ? F32((unsigned)frame_constant(frame, 1)) : first;
    const Operation *operation = &operations[opcode];
    if (operation->perform)
        operation->perform(frame, operation);
    else if (first == PREFIX_F64)
        host_refuse(frame->host, "computes with f64 outside its dispatches");
    else if (!integers_compute(frame, opcode) && !floats_compute(frame, opcode))
        host_refuse(frame->host, "has the unknown opcode %s0x%02x",
                    first == PREFIX_F32 ? "0xe0 " : "", opcode & UINT8_MAX);
}

/* They fill each kind of register from the first on. One of 64 bits begins at an even one. */
static void place_arguments(Frame *frame, const Value *arguments)
{
    const char *letters = frame->routine->convention.arguments;
    unsigned number = 0;
    unsigned object = OBJECT_REGISTER;
    for (size_t i = 0; letters[i]; i++) {
        if (letters[i] == 'r') {
            frame_set(frame, object++, 'r', arguments[i]);
            continue;
        }
        bool is_wide = letter_is_wide(letters[i]);
        if (is_wide)
            number += number % 2;
        frame_set(frame, number, letters[i], arguments[i]);
        number += is_wide ? 2 : 1;
    }
}

void routine_run(Host *host, const Routine *routine, const Value *arguments, Value *results)
{
    if (host->depth == DEEPEST_CALL) {
        host_refuse(host, "nests more than %d calls", DEEPEST_CALL);
        return;
    }
    g_autofree uint32_t *numbers = g_new0(uint32_t, routine->number_count);
    g_autofree Object **objects = g_new0(Object *, routine->object_count);
    Frame frame = {.host = host,
                   .routine = routine,
                   .numbers = numbers,
                   .objects = objects,
                   .results = results};
    host_spend_memory(host, (routine->number_count + routine->object_count) * sizeof(void *));
    place_arguments(&frame, arguments);
    host->depth++;
    while (!frame.has_returned && host_spend(host, 1))
        step(&frame);
    host->depth--;
}
