#include "recipes/player/host/repetition.h"

#include "recipes/player/host/record.h"

void globals_mark(Host *host)
{
    host->call++;
    for (size_t i = 0; i < host->global_count; i++) {
        Value value = host->globals[i].value;
        host->globals[i] = (Global){.value = value, .before = value};
    }
}

bool globals_have_moved(const Host *host)
{
    for (size_t i = 0; i < host->global_count; i++) {
        const Global *global = &host->globals[i];
        if (global->was_needed && (global->value.number != global->before.number ||
                                   global->value.object != global->before.object))
            return true;
    }
    return false;
}

typedef struct {
    Host *host;
    GHashTable *twins; /* from each block of the second call's own to that of the first */
} Pairing;

static bool begin_alike(const Block *a, const Block *b)
{
    bool are_alike = a->kind == b->kind && a->size == b->size && a->pieces->len == b->pieces->len;
    for (guint i = 0; are_alike && i < a->pieces->len; i++) {
        const Piece *left = &g_array_index(a->pieces, Piece, i);
        const Piece *right = &g_array_index(b->pieces, Piece, i);
        are_alike = left->offset == right->offset && g_bytes_equal(left->bytes, right->bytes);
    }
    return are_alike;
}

static bool blocks_pair(Pairing *pairing, Block *first, Block *second)
{
    Host *host = pairing->host;
    if (!first || !second || block_origin(host, second)->call != host->call)
        return first == second;
    const Block *twin = g_hash_table_lookup(pairing->twins, second);
    if (twin)
        return twin == first;
    g_hash_table_insert(pairing->twins, second, first);
    return block_origin(host, first)->call == host->call - 1 && begin_alike(first, second);
}

static bool ranges_pair(Pairing *pairing, Range first, Range second)
{
    return first.offset == second.offset && first.length == second.length &&
           blocks_pair(pairing, first.block, second.block);
}

/* Tasks of one kind and one kernel have as many ranges and constants. */
static bool tasks_pair(Pairing *pairing, const Task *a, const Task *b)
{
    bool pair = a->kind == b->kind && a->kernel == b->kernel && a->pattern == b->pattern &&
                memcmp(a->workgroups, b->workgroups, sizeof a->workgroups) == 0;
    for (guint i = 0; pair && i < a->constants->len; i++)
        pair = g_array_index(a->constants, uint32_t, i) == g_array_index(b->constants, uint32_t, i);
    for (guint i = 0; pair && i < a->ranges->len; i++)
        pair = ranges_pair(pairing, g_array_index(a->ranges, Range, i),
                           g_array_index(b->ranges, Range, i));
    return pair;
}

bool effects_repeat(Host *host, Effects first, Effects second)
{
    g_autoptr(GHashTable) twins = g_hash_table_new(NULL, NULL);
    Pairing pairing = {.host = host, .twins = twins};
    bool repeat =
        first.tasks->len == second.tasks->len && first.outputs->len == second.outputs->len;
    for (guint i = 0; repeat && i < first.tasks->len; i++)
        repeat = tasks_pair(&pairing, first.tasks->pdata[i], second.tasks->pdata[i]);
    for (guint i = 0; repeat && i < first.outputs->len; i++)
        repeat = ranges_pair(&pairing, g_array_index(first.outputs, Output, i).range,
                             g_array_index(second.outputs, Output, i).range);
    return repeat;
}
