/* The imports that give the device work: at once through its queue, or in a command buffer, which
 * may be executed many times and with other buffers each time. */
#include "recipes/player/host/record.h"
#include "recipes/player/host/services.h"
#include "recipes/player/host/source_map.h"

#define BYTES_OF_A_COMMAND 384 /* about, with its empty arrays */

/* A part of a buffer; or if that is NULL, of the one that an execution has in that slot. */
typedef struct {
    const Object *buffer;
    uint64_t slot;
    uint64_t offset;
    uint64_t length;
} Binding;

typedef struct {
    Task *task; /* without its ranges */
    GArray *bindings;
    uint64_t period; /* of a fill's pattern */
} Command;

/* The buffers of one execution: a buffer, an offset and a length for each slot. */
typedef struct {
    const Value *values;
    size_t count;
} Slots;

static void command_clear(void *data)
{
    Command *command = data;
    task_free(command->task);
    g_array_unref(command->bindings);
}

static void create(Host *host, Call *call)
{
    Object *commands = object_new(host, OBJECT_COMMANDS);
    commands->items = g_array_new(FALSE, FALSE, sizeof(Command));
    g_array_set_clear_func(commands->items, command_clear);
    call->results[0].object = commands;
}

/* To the command buffer that is the first argument. */
static Command *add_command(Host *host, const Call *call, TaskKind kind)
{
    GArray *commands = call->values[0].object->items;
    Command command = {.task = task_new(kind),
                       .bindings = g_array_new(FALSE, FALSE, sizeof(Binding))};
    host_spend_memory(host, BYTES_OF_A_COMMAND);
    g_array_append_val(commands, command);
    return &g_array_index(commands, Command, commands->len - 1);
}

/* `place` is two arguments: a buffer and an offset. */
static void bind(Command *command, const Value *place, Value slot, Value length)
{
    Binding binding = {.buffer = place[0].object,
                       .slot = slot.number,
                       .offset = place[1].number,
                       .length = length.number};
    g_array_append_val(command->bindings, binding);
}

static void add_fill(Host *host, Call *call)
{
    enum { TARGET = 1, LENGTH = 3, SLOT, PATTERN, PERIOD };
    const Value *in = call->values;
    Command *command = add_command(host, call, TASK_FILL);
    command->task->pattern = in[PATTERN].number;
    command->period = in[PERIOD].number;
    bind(command, in + TARGET, in[SLOT], in[LENGTH]);
}

static void add_copy(Host *host, Call *call)
{
    enum { SOURCE_SLOT = 1, TARGET_SLOT, SOURCE, TARGET = 5, LENGTH = 7 };
    const Value *in = call->values;
    Command *command = add_command(host, call, TASK_COPY);
    bind(command, in + SOURCE, in[SOURCE_SLOT], in[LENGTH]);
    bind(command, in + TARGET, in[TARGET_SLOT], in[LENGTH]);
}

static void add_update(Host *host, Call *call)
{
    enum { SOURCE = 1, OFFSET, TARGET, LENGTH = 5, SLOT };
    const Value *in = call->values;
    g_autoptr(GBytes) bytes =
        object_slice(host, in[SOURCE].object, in[OFFSET].number, in[LENGTH].number);
    Binding source = {.buffer = object_new_buffer(host, record_constant(host, bytes)),
                      .length = THE_REST};
    Command *command = add_command(host, call, TASK_COPY);
    g_array_append_val(command->bindings, source);
    bind(command, in + TARGET, in[SLOT], in[LENGTH]);
}

static const Kernel *check_kernel(Host *host, const Executable *executable, uint64_t index,
                                  const Call *call)
{
    const Kernel *kernel = array_item(executable->kernels, (guint)MIN(index, G_MAXUINT));
    if (!kernel)
        host_damaged(host, "names a dispatch that its executable does not have");
    else if (kernel->constant_count != call->repeats[0] ||
             kernel->binding_count != call->repeats[1])
        host_damaged(host, "gives a dispatch other arguments than that takes");
    return kernel;
}

static SourceLine find_source(const Host *host, const Call *call, const Kernel *kernel)
{
    int line = 0;
    g_autofree char *path = source_map_find(host->module, call->caller, call->end, &line);
    if (path)
        return source_line_at(path, line);
    bool is_own = host->call_sites &&
                  !g_hash_table_contains(host->call_sites, GINT_TO_POINTER(kernel->source.line));
    return is_own ? kernel->source : (SourceLine){0};
}

static void add_dispatch(Host *host, Call *call)
{
    enum { EXECUTABLE = 1, KERNEL, WORKGROUPS, CONSTANTS = 7 };
    enum { SLOT = 1, BUFFER, LENGTH = 4, BINDING_SIZE };
    const Value *in = call->values;
    Command *command = add_command(host, call, TASK_DISPATCH);
    Task *task = command->task;
    task->executable = in[EXECUTABLE].object->executable;
    task->kernel = check_kernel(host, task->executable, in[KERNEL].number, call);
    if (task->kernel)
        task->source = find_source(host, call, task->kernel);
    for (size_t i = 0; i < G_N_ELEMENTS(task->workgroups); i++)
        task->workgroups[i] = (uint32_t)in[WORKGROUPS + i].number;
    if (task->workgroups[2] > UINT16_MAX)
        host_damaged(host, "has more workgroups than a dispatch can count");
    for (size_t i = 0; i < call->repeats[0]; i++) {
        uint32_t constant = (uint32_t)in[CONSTANTS + i].number;
        g_array_append_val(task->constants, constant);
    }
    const Value *binding = in + CONSTANTS + call->repeats[0];
    for (size_t i = 0; i < call->repeats[1]; i++, binding += BINDING_SIZE)
        bind(command, binding + BUFFER, binding[SLOT], binding[LENGTH]);
}

static Range resolve(Host *host, const Binding *binding, Slots slots)
{
    enum { BUFFER, OFFSET, LENGTH, SLOT_SIZE };
    if (!binding->length)
        return (Range){0};
    Range whole = {0};
    if (binding->buffer) {
        whole = binding->buffer->range;
    } else if (binding->slot < slots.count) {
        const Value *slot = slots.values + binding->slot * SLOT_SIZE;
        if (slot[BUFFER].object)
            whole = slot[BUFFER].object->range;
        whole = range_part(host, whole, slot[OFFSET].number, slot[LENGTH].number);
    }
    return range_part(host, whole, binding->offset, binding->length);
}

static void execute_command(Host *host, const Command *command, Slots slots)
{
    Task *task = task_copy(command->task);
    for (guint i = 0; i < command->bindings->len; i++) {
        Range range = resolve(host, &g_array_index(command->bindings, Binding, i), slots);
        g_array_append_val(task->ranges, range);
    }
    host_spend(host, task->ranges->len + task->constants->len);
    if (task->kind == TASK_DISPATCH) {
        record_dispatch(host, task);
        return;
    }
    const Range *ranges = &g_array_index(task->ranges, Range, 0);
    if (task->kind == TASK_FILL)
        record_fill(host, ranges[0], task->pattern, command->period);
    else
        record_copy(host, ranges[0], ranges[1]);
    task_free(task);
}

static void execute(Host *host, Call *call)
{
    enum { COMMANDS = 4, SLOTS = 6 };
    const GArray *commands = call->values[COMMANDS].object->items;
    Slots slots = {.values = call->values + SLOTS, .count = call->repeats[0]};
    for (guint i = 0; i < commands->len && host_spend_memory(host, BYTES_OF_A_COMMAND); i++)
        execute_command(host, &g_array_index(commands, Command, i), slots);
}

static Range range_at(Host *host, const Value *place, Value length)
{
    return range_part(host, place[0].object->range, place[1].number, length.number);
}

static void fill_now(Host *host, Call *call)
{
    enum { TARGET = 4, LENGTH = 6, PATTERN, PERIOD };
    const Value *in = call->values;
    Range target = range_at(host, in + TARGET, in[LENGTH]);
    record_fill(host, target, in[PATTERN].number, in[PERIOD].number);
}

static void copy_now(Host *host, Call *call)
{
    enum { SOURCE = 4, TARGET = 6, LENGTH = 8 };
    const Value *in = call->values;
    Range source = range_at(host, in + SOURCE, in[LENGTH]);
    record_copy(host, source, range_at(host, in + TARGET, in[LENGTH]));
}

static void write_now(Host *host, Call *call)
{
    enum { SOURCE = 4, OFFSET, TARGET, LENGTH = 8 };
    const Value *in = call->values;
    Range target = range_at(host, in + TARGET, in[LENGTH]);
    g_autoptr(GBytes) bytes =
        object_slice(host, in[SOURCE].object, in[OFFSET].number, target.length);
    record_write(host, bytes, target);
}

const Service command_services[] = {
    {"hal.command_buffer.create", "rnnnn", "r", create},
    {"hal.command_buffer.fill_buffer", "Kbnnnnnn", "", add_fill},
    {"hal.command_buffer.copy_buffer", "Knnbnbnnn", "", add_copy},
    {"hal.command_buffer.update_buffer", "KTnbnnnn", "", add_update},
    {"hal.command_buffer.dispatch", "KXnnnnnCnDCnnbnnD", "", add_dispatch},
    {"hal.command_buffer.advise_buffer", "Kbnnnn", ""},
    {"hal.command_buffer.begin_debug_group", "KT", ""},
    {"hal.command_buffer.end_debug_group", "K", ""},
    {"hal.command_buffer.execution_barrier", "Knnn", ""},
    {"hal.command_buffer.finalize", "K", ""},
    {"hal.device.queue.execute", "rnrrKn", "", execute},
    {"hal.device.queue.execute.indirect", "rnrrKnCbnnD", "", execute},
    {"hal.device.queue.fill", "rnrrBnnnnn", "", fill_now},
    {"hal.device.queue.copy", "rnrrBnBnnn", "", copy_now},
    {"hal.device.queue.read", "rnrrTnBnnn", "", write_now},
    {"hal.device.queue.update", "rnrrTnBnnn", "", write_now},
    {"hal.device.queue.barrier", "rnrrn", ""},
    {"hal.device.queue.flush", "rn", ""},
    {0},
};
