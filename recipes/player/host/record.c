#include "recipes/player/host/record.h"

#define LARGEST_BLOCK (1ULL << 40)
#define BYTES_OF_ARRAYS 256 /* about what those of a task or a block take when they are empty */

Origin *block_origin(Host *host, const Block *block)
{
    return g_hash_table_lookup(host->origins, block);
}

Range record_block(Host *host, BlockKind kind, uint64_t size, uint64_t usage)
{
    if (size > LARGEST_BLOCK) {
        host_damaged(host, "asks for a buffer of more than 1 TiB");
        size = 0;
    }
    host_spend_memory(host, BYTES_OF_ARRAYS);
    Block *block = schedule_add_block(host->schedule, kind, size);
    Origin *origin = g_new(Origin, 1);
    *origin = (Origin){.call = host->call, .is_immutable = usage & USAGE_IMMUTABLE};
    g_hash_table_insert(host->origins, block, origin);
    return (Range){.block = block, .length = size};
}

Range record_constant(Host *host, GBytes *bytes)
{
    Range range = record_block(host, BLOCK_CONSTANT, g_bytes_get_size(bytes), USAGE_IMMUTABLE);
    if (range.length)
        block_add_piece(range.block, 0, bytes);
    return range;
}

Range record_buffer_of(Host *host, GBytes *bytes, uint64_t usage)
{
    if (usage & USAGE_IMMUTABLE)
        return record_constant(host, bytes);
    Range range = record_block(host, BLOCK_WORKING, g_bytes_get_size(bytes), usage);
    record_write(host, bytes, range);
    return range;
}

Range range_part(Host *host, Range whole, uint64_t offset, uint64_t length)
{
    if (length == THE_REST)
        length = whole.length - offset;
    if (!host_check_span(host, offset, length, whole.length))
        return (Range){.block = whole.block};
    return (Range){.block = whole.block, .offset = whole.offset + offset, .length = length};
}

static bool overlap(Range a, Range b)
{
    return a.block == b.block && a.offset < b.offset + b.length && b.offset < a.offset + a.length;
}

/* A module does not say which bindings a dispatch writes, but only which buffers it may. */
static bool dispatch_may_write(Host *host, const Block *block, unsigned call)
{
    const Origin *origin = block_origin(host, block);
    return block->kind != BLOCK_CONSTANT && (!origin->is_immutable || origin->call == call);
}

static void note_written(Host *host, const Block *block)
{
    Origin *origin = block_origin(host, block);
    origin->may_be_made = true;
    if (block->kind == BLOCK_CONSTANT)
        host_damaged(host, "writes into a constant");
    if (block->kind == BLOCK_INPUT || origin->call != host->call)
        host->schedule->keeps_state = true;
}

/* A dispatch may also update an input in place. That is not counted as state, since nearly every
 * model would then have some; IREE's own benchmarks do not restore inputs either. */
static bool counts_as_writing(Host *host, const Task *task, guint index)
{
    const Block *block = g_array_index(task->ranges, Range, index).block;
    if (task->kind != TASK_DISPATCH)
        return index == task->ranges->len - 1;
    return block->kind != BLOCK_INPUT && dispatch_may_write(host, block, host->call);
}

static void add(Host *host, Task *task)
{
    host_spend_memory(host, BYTES_OF_ARRAYS + task->ranges->len * sizeof(Range) +
                                task->constants->len * sizeof(uint32_t));
    for (guint i = 0; i < task->ranges->len; i++) {
        const Block *block = g_array_index(task->ranges, Range, i).block;
        if (!block)
            continue;
        block_origin(host, block)->is_touched = true;
        if (counts_as_writing(host, task, i))
            note_written(host, block);
    }
    g_ptr_array_add(host->tasks, task);
    g_ptr_array_add(host->history, task);
}

void record_dispatch(Host *host, Task *task)
{
    if (task->workgroups[0] && task->workgroups[1] && task->workgroups[2])
        add(host, task);
    else
        task_free(task);
}

void record_fill(Host *host, Range target, uint64_t pattern, uint64_t period)
{
    if (!target.length)
        return;
    bool is_known = period && sizeof pattern % period == 0;
    if (!is_known || target.offset % period || target.length % period) {
        host_damaged(host, "fills a buffer with a pattern that does not fit it");
        return;
    }
    Task *task = task_new(TASK_FILL);
    for (size_t i = 0; i < sizeof pattern; i++)
        task->pattern |= (pattern >> i % period * CHAR_BIT & UINT8_MAX) << i * CHAR_BIT;
    g_array_append_val(task->ranges, target);
    add(host, task);
}

/* The topmost that lies in the range, wholly or in part; or NULL. */
static const Piece *find_piece(Host *host, Range range)
{
    const GArray *pieces = range.block->pieces;
    for (guint i = pieces->len; i > 0 && host_spend(host, 1); i--) {
        const Piece *piece = &g_array_index(pieces, Piece, i - 1);
        Range own = {.block = range.block,
                     .offset = piece->offset,
                     .length = g_bytes_get_size(piece->bytes)};
        if (overlap(own, range))
            return piece;
    }
    return NULL;
}

/* Gives whether a copy can be left out, by having its target begin with the bytes. */
static bool copy_in_advance(Host *host, Range source, Range target)
{
    if (host->call || target.block->kind != BLOCK_WORKING ||
        block_origin(host, target.block)->is_touched ||
        block_origin(host, source.block)->may_be_made)
        return false;
    const Piece *piece = find_piece(host, source);
    if (!piece || source.offset < piece->offset ||
        source.offset + source.length > piece->offset + g_bytes_get_size(piece->bytes))
        return false;
    g_autoptr(GBytes) bytes =
        g_bytes_new_from_bytes(piece->bytes, source.offset - piece->offset, source.length);
    host_spend_memory(host, BYTES_OF_ARRAYS);
    block_add_piece(target.block, target.offset, bytes);
    return true;
}

void record_copy(Host *host, Range source, Range target)
{
    if (source.length != target.length || overlap(source, target))
        host_damaged(host, "copies between ranges that overlap, or differ in length");
    if (host->error || !target.length || copy_in_advance(host, source, target))
        return;
    Task *task = task_new(TASK_COPY);
    g_array_append_val(task->ranges, source);
    g_array_append_val(task->ranges, target);
    add(host, task);
}

void record_write(Host *host, GBytes *bytes, Range target)
{
    record_copy(host, record_constant(host, bytes), target);
}

/* A range of a task through which it may write a byte; or NULL. */
static const Range *find_writer(Host *host, const Task *task, Range byte, unsigned call)
{
    guint first = task->kind == TASK_COPY;
    if (task->kind == TASK_DISPATCH && !dispatch_may_write(host, byte.block, call))
        return NULL;
    for (guint i = first; i < task->ranges->len; i++)
        if (overlap(g_array_index(task->ranges, Range, i), byte))
            return &g_array_index(task->ranges, Range, i);
    return NULL;
}

static uint8_t peek_byte(Host *host, Range byte)
{
    for (guint i = host->history->len; i > 0; i--) {
        const Task *task = host->history->pdata[i - 1];
        if (!host_spend(host, 1 + task->ranges->len))
            return 0;
        unsigned call = i > host->schedule->start_up->len ? host->call : 0;
        const Range *target = find_writer(host, task, byte, call);
        if (!target)
            continue;
        uint64_t index = byte.offset - target->offset;
        if (task->kind == TASK_FILL)
            return (uint8_t)(task->pattern >> index % sizeof task->pattern * CHAR_BIT);
        if (task->kind == TASK_DISPATCH) {
            host_refuse(host, "branches on, or takes a shape from, a tensor's value");
            return 0;
        }
        byte = range_part(host, g_array_index(task->ranges, Range, 0), index, 1);
    }
    const Piece *piece = find_piece(host, byte);
    if (!piece)
        return 0;
    const uint8_t *bytes = g_bytes_get_data(piece->bytes, NULL);
    return bytes[byte.offset - piece->offset];
}

uint64_t record_peek(Host *host, Range range)
{
    uint64_t number = 0;
    for (uint64_t i = 0; i < range.length; i++)
        number |= (uint64_t)peek_byte(host, range_part(host, range, i, 1)) << i * CHAR_BIT;
    return number;
}

static void note_used(GHashTable *used, const GPtrArray *tasks)
{
    FOR_EACH (Task, task, tasks)
        for (guint i = 0; i < task->ranges->len; i++)
            g_hash_table_add(used, g_array_index(task->ranges, Range, i).block);
}

void record_finish(Host *host)
{
    Schedule *schedule = host->schedule;
    g_autoptr(GHashTable) used = g_hash_table_new(NULL, NULL);
    note_used(used, schedule->start_up);
    note_used(used, schedule->call);
    for (guint i = 0; i < schedule->outputs->len; i++)
        g_hash_table_add(used, g_array_index(schedule->outputs, Output, i).range.block);

    /* Those that stay move to the front, in their order. */
    guint count = 0;
    FOR_EACH (Block, block, schedule->blocks) {
        if (block->kind == BLOCK_WORKING && block->pieces->len &&
            !block_origin(host, block)->may_be_made)
            block->kind = BLOCK_CONSTANT;
        if (block->kind == BLOCK_INPUT || g_hash_table_contains(used, block)) {
            schedule->blocks->pdata[block_index] = schedule->blocks->pdata[count];
            schedule->blocks->pdata[count++] = block;
        }
    }
    g_ptr_array_set_size(schedule->blocks, (gint)count);
}
