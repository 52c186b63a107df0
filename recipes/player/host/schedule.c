#include "recipes/player/host/schedule.h"

static void piece_clear(void *piece)
{
    g_bytes_unref(((Piece *)piece)->bytes);
}

static void block_free(void *data)
{
    Block *block = data;
    g_array_unref(block->pieces);
    g_free(block);
}

Schedule *schedule_new(void)
{
    Schedule *schedule = g_new(Schedule, 1);
    *schedule = (Schedule){
        .start_up = tasks_new(),
        .call = tasks_new(),
        .outputs = g_array_new(FALSE, FALSE, sizeof(Output)),
        .blocks = g_ptr_array_new_with_free_func(block_free),
        .executables = g_ptr_array_new_with_free_func((GDestroyNotify)executable_free),
    };
    return schedule;
}

void schedule_free(Schedule *schedule)
{
    g_ptr_array_unref(schedule->start_up);
    g_ptr_array_unref(schedule->call);
    g_array_unref(schedule->outputs);
    g_ptr_array_unref(schedule->blocks);
    g_ptr_array_unref(schedule->executables);
    g_free(schedule);
}

Block *schedule_add_block(Schedule *schedule, BlockKind kind, uint64_t size)
{
    Block *block = g_new(Block, 1);
    *block = (Block){.kind = kind, .size = size};
    block->pieces = g_array_new(FALSE, FALSE, sizeof(Piece));
    g_array_set_clear_func(block->pieces, piece_clear);
    g_ptr_array_add(schedule->blocks, block);
    return block;
}

void block_add_piece(Block *block, uint64_t offset, GBytes *bytes)
{
    Piece piece = {.offset = offset, .bytes = g_bytes_ref(bytes)};
    g_array_append_val(block->pieces, piece);
}

Task *task_new(TaskKind kind)
{
    Task *task = g_new(Task, 1);
    *task = (Task){
        .kind = kind,
        .ranges = g_array_new(FALSE, FALSE, sizeof(Range)),
        .constants = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
    };
    return task;
}

Task *task_copy(const Task *task)
{
    Task *copy = g_memdup2(task, sizeof *task);
    copy->ranges = g_array_copy(task->ranges);
    copy->constants = g_array_copy(task->constants);
    return copy;
}

void task_free(Task *task)
{
    g_array_unref(task->ranges);
    g_array_unref(task->constants);
    g_free(task);
}

GPtrArray *tasks_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)task_free);
}
