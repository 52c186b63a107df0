/* Where a schedule's code and blocks lie. What no task uses and is no output gets no place. */
#pragma once

#include "recipes/player/stand_ins.h"

#define PAGE 4096
#define BLOCK_ALIGNMENT 64

/* There are two areas. Sizes stop growing far below 2^64, so that a few can be added safely. */
typedef struct {
    uint64_t stored;  /* the address of code and of blocks with pieces, which are in the file */
    uint64_t working; /* that of local memory, and then of the other blocks */
    uint64_t stored_size, working_size;
    uint64_t local_memory_size;
    uint64_t needed; /* at the peak, without gaps */
    GPtrArray *executables;
    const StandIns *stand_ins;
    GPtrArray *stored_blocks;
    GHashTable *offsets; /* of each executable and block, in its area */
} Layout;

/* The caller gives the areas their addresses: a multiple of PAGE, and one of BLOCK_ALIGNMENT. */
Layout *layout_new(const Schedule *schedule, const StandIns *stand_ins);
void layout_free(Layout *layout);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Layout, layout_free)

uint64_t layout_executable(const Layout *layout, const Executable *executable);
uint64_t layout_block(const Layout *layout, const Block *block);
uint64_t layout_range(const Layout *layout, const Range *range); /* 0 if it has no block */

static inline uint64_t round_up(uint64_t size, uint64_t unit)
{
    return (size + unit - 1) / unit * unit;
}
