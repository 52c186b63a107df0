#include "recipes/player/layout.h"

#define LARGEST_SIZE (1ULL << 60)
#define SLACK 64 /* after a block, since vector code may read a little past its end */

/* The tasks of start-up and then of the call are numbered from 0. */
typedef struct {
    const Block *block;
    guint first, last;
    bool persists;
    uint64_t offset, end; /* in the working area */
} Life;

typedef struct {
    GPtrArray *in_order; /* of Life, by `first` */
    GHashTable *by_block;
} Lives;

static uint64_t add(uint64_t a, uint64_t b)
{
    return MIN(MIN(a, LARGEST_SIZE) + MIN(b, LARGEST_SIZE), LARGEST_SIZE);
}

static uint64_t room_for(uint64_t size)
{
    return round_up(add(size, SLACK), BLOCK_ALIGNMENT);
}

static bool is_stored(const Block *block)
{
    return block->pieces && block->pieces->len > 0;
}

static GPtrArray *all_tasks(const Schedule *schedule)
{
    GPtrArray *tasks = g_ptr_array_new();
    g_ptr_array_extend(tasks, schedule->start_up, NULL, NULL);
    g_ptr_array_extend(tasks, schedule->call, NULL, NULL);
    return tasks;
}

static GPtrArray *find_executables(const GPtrArray *tasks)
{
    GPtrArray *executables = g_ptr_array_new();
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    FOR_EACH (const Task, task, tasks)
        if (task->kind == TASK_DISPATCH && g_hash_table_add(seen, task->executable))
            g_ptr_array_add(executables, task->executable);
    return executables;
}

static Life *note_use(Lives *lives, const Block *block, guint time)
{
    Life *life = g_hash_table_lookup(lives->by_block, block);
    if (!life) {
        life = g_new(Life, 1);
        *life = (Life){.block = block, .first = time, .persists = block->kind != BLOCK_WORKING};
        g_ptr_array_add(lives->in_order, life);
        g_hash_table_insert(lives->by_block, (void *)block, life);
    }
    life->last = time;
    return life;
}

static void note_task(Lives *lives, const Task *task, guint time, guint call_begins)
{
    for (guint i = 0; i < task->ranges->len; i++) {
        const Block *block = g_array_index(task->ranges, Range, i).block;
        if (!block)
            continue;
        Life *life = note_use(lives, block, time);
        if (life->first < call_begins && time >= call_begins)
            life->persists = true;
    }
}

static GPtrArray *find_lives(const Schedule *schedule, const GPtrArray *tasks)
{
    g_autoptr(GHashTable) by_block = g_hash_table_new(NULL, NULL);
    Lives lives = {.in_order = g_ptr_array_new_with_free_func(g_free), .by_block = by_block};
    for (guint time = 0; time < tasks->len; time++)
        note_task(&lives, tasks->pdata[time], time, schedule->start_up->len);
    for (guint i = 0; i < schedule->outputs->len; i++) {
        const Block *block = g_array_index(schedule->outputs, Output, i).range.block;
        if (block)
            note_use(&lives, block, tasks->len)->persists = true;
    }
    return lives.in_order;
}

static void set_offset(Layout *layout, const void *thing, uint64_t offset)
{
    g_hash_table_insert(layout->offsets, (void *)thing, GSIZE_TO_POINTER(offset));
}

static void place_code(Layout *layout, const GPtrArray *tasks)
{
    FOR_EACH (const Executable, executable, layout->executables) {
        uint64_t offset = round_up(layout->stored_size, PAGE);
        set_offset(layout, executable, offset);
        uint64_t size = stand_in_for(layout->stand_ins, executable)->size;
        layout->stored_size = round_up(add(offset, size), BLOCK_ALIGNMENT);
        layout->needed = add(layout->needed, executable->size);
    }
    FOR_EACH (const Task, task, tasks)
        if (task->kind == TASK_DISPATCH)
            layout->local_memory_size = MAX(layout->local_memory_size, task->kernel->local_memory);
    layout->working_size = room_for(layout->local_memory_size);
    layout->needed = add(layout->needed, layout->local_memory_size);
}

static void place_for_good(Layout *layout, const Block *block)
{
    uint64_t *area_size = is_stored(block) ? &layout->stored_size : &layout->working_size;
    set_offset(layout, block, *area_size);
    *area_size = add(*area_size, room_for(block->size));
    layout->needed = add(layout->needed, block->size);
    if (is_stored(block))
        g_ptr_array_add(layout->stored_blocks, (void *)block);
}

/* Gives the bytes of those that remain. */
static uint64_t drop_dead(GPtrArray *living, guint time)
{
    uint64_t bytes = 0;
    guint kept = 0;
    FOR_EACH (Life, life, living)
        if (life->last >= time) {
            living->pdata[kept++] = life;
            bytes = add(bytes, life->block->size);
        }
    g_ptr_array_set_size(living, (int)kept);
    return bytes;
}

/* Takes the lowest gap above `floor` that is wide enough. `living` is in the order of offsets. */
static void fit_among(GPtrArray *living, Life *life, uint64_t floor)
{
    uint64_t room = room_for(life->block->size);
    int position = 0;
    life->offset = floor;
    FOR_EACH (const Life, other, living) {
        if (add(life->offset, room) <= other->offset)
            break;
        life->offset = other->end;
        position++;
    }
    life->end = add(life->offset, room);
    g_ptr_array_insert(living, position, life);
}

static void place_passing(Layout *layout, const GPtrArray *passing)
{
    g_autoptr(GPtrArray) living = g_ptr_array_new();
    uint64_t floor = layout->working_size;
    uint64_t peak = 0;
    FOR_EACH (Life, life, passing) {
        uint64_t bytes = add(drop_dead(living, life->first), life->block->size);
        fit_among(living, life, floor);
        set_offset(layout, life->block, life->offset);
        layout->working_size = MAX(layout->working_size, life->end);
        peak = MAX(peak, bytes);
    }
    layout->needed = add(layout->needed, peak);
}

Layout *layout_new(const Schedule *schedule, const StandIns *stand_ins)
{
    Layout *layout = g_new0(Layout, 1);
    layout->stand_ins = stand_ins;
    layout->stored_blocks = g_ptr_array_new();
    layout->offsets = g_hash_table_new(NULL, NULL);

    g_autoptr(GPtrArray) tasks = all_tasks(schedule);
    g_autoptr(GPtrArray) lives = find_lives(schedule, tasks);
    g_autoptr(GPtrArray) passing = g_ptr_array_new();
    layout->executables = find_executables(tasks);
    place_code(layout, tasks);
    FOR_EACH (Life, life, lives) {
        if (life->persists || is_stored(life->block))
            place_for_good(layout, life->block);
        else
            g_ptr_array_add(passing, life);
    }
    place_passing(layout, passing);
    return layout;
}

void layout_free(Layout *layout)
{
    g_ptr_array_unref(layout->executables);
    g_ptr_array_unref(layout->stored_blocks);
    g_hash_table_unref(layout->offsets);
    g_free(layout);
}

static uint64_t offset_of(const Layout *layout, const void *thing)
{
    return GPOINTER_TO_SIZE(g_hash_table_lookup(layout->offsets, thing));
}

uint64_t layout_executable(const Layout *layout, const Executable *executable)
{
    return layout->stored + offset_of(layout, executable);
}

uint64_t layout_block(const Layout *layout, const Block *block)
{
    return (is_stored(block) ? layout->stored : layout->working) + offset_of(layout, block);
}

uint64_t layout_range(const Layout *layout, const Range *range)
{
    return range->block ? layout_block(layout, range->block) + range->offset : 0;
}
