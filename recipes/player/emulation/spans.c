#include "recipes/player/emulation/spans.h"

#define ALIGNMENT 64
#define FILLING 0xA5A5A5A5A5A5A5A5U /* as floats, finite and not denormal */

static void cover(GArray *spans, Range range)
{
    uint64_t start = range.offset / ALIGNMENT * ALIGNMENT;
    uint64_t end = range.offset + range.length;
    for (guint i = 0; i < spans->len; i++) {
        Range *span = &g_array_index(spans, Range, i);
        if (span->block != range.block)
            continue;
        end = MAX(end, span->offset + span->length);
        span->offset = MIN(start, span->offset);
        span->length = end - span->offset;
        return;
    }
    Range span = {.block = range.block, .offset = start, .length = end - start};
    g_array_append_val(spans, span);
}

GArray *spans_of(const Task *task)
{
    GArray *spans = g_array_new(FALSE, FALSE, sizeof(Range));
    for (guint i = 0; i < task->ranges->len; i++) {
        Range range = g_array_index(task->ranges, Range, i);
        if (range.length && range.block->kind != BLOCK_CONSTANT)
            cover(spans, range);
    }
    return spans;
}

static Task *add_task(GPtrArray *tasks, TaskKind kind, Range range)
{
    Task *task = task_new(kind);
    g_array_append_val(task->ranges, range);
    g_ptr_array_add(tasks, task);
    return task;
}

void spans_report(GPtrArray *tasks, TaskKind kind, Range range, uint32_t number)
{
    Task *task = add_task(tasks, kind, range);
    task->number = number;
}

static void clear_in_list(GPtrArray **list, GHashTable *cleared)
{
    g_autoptr(GPtrArray) old = g_steal_pointer(list);
    *list = tasks_new();
    FOR_EACH (const Task, task, old) {
        for (guint i = 0; i < task->ranges->len; i++) {
            Block *block = g_array_index(task->ranges, Range, i).block;
            bool is_undefined = block && block->kind == BLOCK_WORKING && !block->pieces->len;
            if (!is_undefined || !g_hash_table_add(cleared, block))
                continue;
            Task *fill = add_task(*list, TASK_FILL, (Range){.block = block, .length = block->size});
            fill->pattern = FILLING;
        }
        g_ptr_array_add(*list, task_copy(task));
    }
}

void spans_clear_before_use(Schedule *schedule)
{
    g_autoptr(GHashTable) cleared = g_hash_table_new(NULL, NULL);
    clear_in_list(&schedule->start_up, cleared);
    clear_in_list(&schedule->call, cleared);
}
