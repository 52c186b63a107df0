/* Turns tasks into the actions that a player carries out. */
#include "recipes/player/parts.h"

typedef struct {
    const Contents *contents;
    GString *bytes;
    Address address; /* of those */
    Address spent;
    GHashTable *environments; /* of each executable */
} Builder;

bool actions_check(const GPtrArray *tasks, GError **error)
{
    FOR_EACH (const Task, task, tasks) {
        if (task->kind != TASK_DISPATCH)
            continue;
        if (task->workgroups[2] > UINT16_MAX || task->ranges->len > UINT8_MAX ||
            task->constants->len > UINT16_MAX || task->kernel->local_memory > UINT32_MAX)
            return fail(error, EINVAL,
                        "%s has more workgroups, buffers, constants or local memory than IREE's "
                        "interface can pass; compile the model again",
                        task->kernel->name);
    }
    return true;
}

/* Aligned to a word. With no `data`, it adds zeros. */
static Address put(Builder *builder, const void *data, size_t size)
{
    GString *bytes = builder->bytes;
    size_t at = bytes->len;
    g_string_set_size(bytes, round_up(at + size, sizeof(uint64_t)));
    memset(bytes->str + at, 0, bytes->len - at);
    if (data)
        memcpy(bytes->str + at, data, size);
    return builder->address + at;
}

static Address put_description(Builder *builder, const Step *step, SourceLine source)
{
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "%.*s", LONGEST_NAME, step_name(step));
    if (source.file)
        g_string_append_printf(text, " %.*s:%d", LONGEST_NAME, source.file, source.line);
    return put(builder, text->str, text->len + 1);
}

static void put_environment(Builder *builder, const Executable *executable)
{
    Environment environment = {.processor = {builder->contents->packing->processor_word}};
    if (executable->constants)
        environment.constants = put(builder, g_bytes_get_data(executable->constants, NULL),
                                    g_bytes_get_size(executable->constants));
    Address address = put(builder, &environment, sizeof environment);
    g_hash_table_insert(builder->environments, (void *)executable, GSIZE_TO_POINTER(address));
}

static void describe_dispatch(Builder *builder, const Task *task, Action *action)
{
    const Layout *layout = builder->contents->layout;
    Address bindings[UINT8_MAX];
    uint64_t lengths[UINT8_MAX];
    guint count = task->ranges->len;
    for (guint i = 0; i < count; i++) {
        const Range *range = &g_array_index(task->ranges, Range, i);
        bindings[i] = layout_range(layout, range);
        lengths[i] = range->length;
    }
    action->executable = layout_executable(layout, task->executable);
    action->executable_size = stand_in_for(layout->stand_ins, task->executable)->size;
    action->function = action->executable + task->kernel->offset;
    action->environment =
        GPOINTER_TO_SIZE(g_hash_table_lookup(builder->environments, task->executable));

    Grid *grid = &action->grid;
    grid->size_x = grid->size_y = grid->size_z = grid->concurrency = 1;
    grid->count_x = task->workgroups[0];
    grid->count_y = task->workgroups[1];
    grid->count_z = (uint16_t)task->workgroups[2];
    grid->constant_count = (uint16_t)task->constants->len;
    grid->binding_count = (uint8_t)count;
    grid->constants = put(builder, task->constants->data, task->constants->len * sizeof(uint32_t));
    grid->bindings = put(builder, bindings, count * sizeof *bindings);
    grid->lengths = put(builder, lengths, count * sizeof *lengths);
}

/* A copy goes from the first range to the last, and other tasks have only one. */
static void describe_ranges(const Builder *builder, const Range *first, const Range *last,
                            Action *action)
{
    action->from = layout_range(builder->contents->layout, first);
    action->to = layout_range(builder->contents->layout, last);
    action->length = MIN(first->length, last->length);
}

/* It is zero in its padding too, so that the same request gives the same bytes. */
static Action *add_action(GArray *actions, ActionKind kind)
{
    g_array_set_size(actions, actions->len + 1);
    Action *action = &g_array_index(actions, Action, actions->len - 1);
    action->kind = kind;
    return action;
}

static GArray *actions_new(void)
{
    return g_array_new(false, true, sizeof(Action));
}

static Address put_actions(Builder *builder, GArray *actions)
{
    add_action(actions, ACTION_END);
    return put(builder, actions->data, actions->len * sizeof(Action));
}

static bool is_empty_dispatch(const Task *task)
{
    const uint32_t *counts = task->workgroups;
    return task->kind == TASK_DISPATCH && !(counts[0] && counts[1] && counts[2]);
}

/* On bare metal everything is counted, so that asking for a profile changes no result. What is no
 * step of the profile has the counter after those. */
static Address counter_of(const Builder *builder, const Step *step)
{
    const Packing *packing = builder->contents->packing;
    if (!packing->profiles && packing->platform != PLATFORM_BARE_METAL)
        return 0;
    guint number = step ? step->number : builder->contents->steps->all->len;
    return builder->spent + number * sizeof(uint64_t);
}

static void add_task(Builder *builder, GArray *actions, const Task *task, const Step *step)
{
    static const ActionKind kinds[] = {
        [TASK_DISPATCH] = ACTION_DISPATCH, [TASK_FILL] = ACTION_FILL, [TASK_COPY] = ACTION_COPY,
        [TASK_SEND] = ACTION_SEND,         [TASK_HASH] = ACTION_HASH,
    };
    const Packing *packing = builder->contents->packing;
    if (is_empty_dispatch(task))
        return;
    if (packing->announces && task->kind == TASK_DISPATCH)
        add_action(actions, ACTION_ANNOUNCE)->spent = counter_of(builder, NULL);
    Action *action = add_action(actions, kinds[task->kind]);
    action->number = task->number;
    action->pattern = task->pattern;
    if (step)
        action->description = put_description(builder, step, task->source);
    action->spent = counter_of(builder, step);
    if (task->kind == TASK_DISPATCH)
        describe_dispatch(builder, task, action);
    else
        describe_ranges(builder, &g_array_index(task->ranges, Range, 0),
                        &g_array_index(task->ranges, Range, task->ranges->len - 1), action);
}

static Address put_tasks(Builder *builder, const GPtrArray *tasks, bool is_start_up)
{
    g_autoptr(GArray) actions = actions_new();
    FOR_EACH (const Task, task, tasks)
        add_task(builder, actions, task, steps_find(builder->contents->steps, task, is_start_up));
    return put_actions(builder, actions);
}

static Address put_outputs(Builder *builder)
{
    const GArray *outputs = builder->contents->schedule->outputs;
    g_autoptr(GArray) actions = actions_new();
    for (guint i = 0; builder->contents->packing->sends_outputs && i < outputs->len; i++) {
        const Range *range = &g_array_index(outputs, Output, i).range;
        Action *action = add_action(actions, ACTION_SEND);
        action->number = i;
        describe_ranges(builder, range, range, action);
    }
    return put_actions(builder, actions);
}

GString *actions_make(const Contents *contents, Image image, Address address)
{
    const Steps *steps = contents->steps;
    g_autoptr(GHashTable) environments = g_hash_table_new(NULL, NULL);
    Builder builder = {.contents = contents,
                       .bytes = g_string_new(NULL),
                       .address = address,
                       .environments = environments};
    put(&builder, NULL, sizeof image);
    builder.spent = put(&builder, NULL, (steps->all->len + 1) * sizeof(uint64_t));
    FOR_EACH (const Executable, executable, contents->layout->executables)
        put_environment(&builder, executable);

    image.start_up = put_tasks(&builder, contents->schedule->start_up, true);
    image.call = put_tasks(&builder, contents->schedule->call, false);
    image.after_first_call = put_outputs(&builder);
    image.spent = builder.spent;
    image.spent_in_calls = steps->in_call;
    image.spent_count = contents->packing->profiles ? steps->all->len : 0;
    memcpy(builder.bytes->str, &image, sizeof image);
    return builder.bytes;
}
