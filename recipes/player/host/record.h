/* Making the blocks and tasks of the schedule, and what can be known of the blocks' bytes. */
#pragma once

#include "recipes/player/host/host.h"

#define THE_REST UINT64_MAX        /* as a length */
#define USAGE_IMMUTABLE 0x00080000 /* of a buffer that stays as it was first written */

typedef struct {
    unsigned call; /* that made the block */
    bool is_immutable;
    bool is_touched;  /* a task has named it */
    bool may_be_made; /* by a task, rather than only from its pieces */
} Origin;

Origin *block_origin(Host *host, const Block *block);

/* Each gives the whole of a new block. */
Range record_block(Host *host, BlockKind kind, uint64_t size, uint64_t usage);
Range record_constant(Host *host, GBytes *bytes);
Range record_buffer_of(Host *host, GBytes *bytes, uint64_t usage);

/* Fails, and gives an empty range, unless the part lies within the whole. */
Range range_part(Host *host, Range whole, uint64_t offset, uint64_t length);

/* Takes the task. One that would do nothing is dropped. */
void record_dispatch(Host *host, Task *task);
void record_fill(Host *host, Range target, uint64_t pattern, uint64_t period);
void record_copy(Host *host, Range source, Range target);
void record_write(Host *host, GBytes *bytes, Range target);

/* The number, of up to 8 bytes, that a range holds after the tasks so far. */
uint64_t record_peek(Host *host, Range range);

/* Drops the blocks that nothing uses, and marks as constant those that turned out to be. */
void record_finish(Host *host);
