#include "recipes/player/emulation/excerpt.h"

#include "recipes/player/emulation/spans.h"
#include "recipes/player/program/image.h"

#define WORD sizeof(uint64_t)
#define LEAST_MARGIN 4096

/* Only the first use of a kernel is taken, since a model's layers may repeat it many times. */
static bool is_chosen(const Task *task, const char *glob, GHashTable *taken)
{
    if (task->kind != TASK_DISPATCH || !g_pattern_match_simple(glob, task->kernel->name))
        return false;
    return g_hash_table_add(taken, (Kernel *)task->kernel);
}

static bool fail_to_match(const GPtrArray *tasks, const char *glob, GError **error)
{
    g_autoptr(List) names = list_new();
    FOR_EACH (const Task, task, tasks)
        if (task->kind == TASK_DISPATCH)
            list_add(names, task->kernel->name);
    list_sort(names);
    g_autofree char *choices = list_join(names, ", ");
    return fail(error, EINVAL, "--only-dispatch '%.100s' matches none of the dispatches: %.2000s",
                glob, names->len ? choices : "the model has none");
}

static void send_spans(GPtrArray *tasks, const GArray *spans, uint32_t *number)
{
    for (guint i = 0; i < spans->len; i++) {
        spans_report(tasks, TASK_SEND, g_array_index(spans, Range, i), *number);
        *number += 1;
    }
}

bool excerpt_ask(Schedule *schedule, const char *glob, GError **error)
{
    spans_clear_before_use(schedule);
    g_array_set_size(schedule->outputs, 0);
    g_autoptr(GPtrArray) whole = g_steal_pointer(&schedule->call);
    g_autoptr(GHashTable) taken = g_hash_table_new(NULL, NULL);
    schedule->call = tasks_new();
    uint32_t number = 0;
    guint needed = 0;
    FOR_EACH (const Task, task, whole) {
        if (!is_chosen(task, glob, taken)) {
            g_ptr_array_add(schedule->call, task_copy(task));
            continue;
        }
        g_autoptr(GArray) spans = spans_of(task);
        send_spans(schedule->call, spans, &number);
        g_ptr_array_add(schedule->call, task_copy(task));
        send_spans(schedule->call, spans, &number);
        needed = schedule->call->len;
    }
    g_ptr_array_set_size(schedule->call, (int)needed);
    return needed || fail_to_match(whole, glob, error);
}

typedef struct {
    Schedule *schedule;
    const Report *answer;
    Excerpt *excerpt;
    uint32_t number; /* of the next span in the answer */
} Making;

static GBytes *snapshot(const Making *making, uint32_t number, uint64_t size)
{
    g_autoptr(GBytes) bytes = report_data(making->answer, number);
    return bytes && g_bytes_get_size(bytes) == size ? g_steal_pointer(&bytes) : NULL;
}

/* Hashing is dear in RTL, so only the part of the block that the dispatch changes is hashed, with
 * a margin for the outputs at its ends that happen to equal what was there before. */
static void expect_change(Making *making, const Task *task, Block *block, GBytes *before,
                          GBytes *after)
{
    const uint8_t *old = g_bytes_get_data(before, NULL);
    const uint8_t *new = g_bytes_get_data(after, NULL);
    uint64_t start = 0;
    uint64_t end = block->size;
    while (start < end && old[start] == new[start])
        start++;
    while (end > start && old[end - 1] == new[end - 1])
        end--;
    if (start == end)
        return;
    uint64_t margin = MAX(end - start, LEAST_MARGIN);
    start = (start - MIN(start, margin)) / WORD * WORD;
    end = MIN(block->size, end + margin);
    Range changed = {.block = block, .offset = start, .length = end - start};
    Expected expected = {
        .dispatch = task,
        .hash = image_hash(new + start, changed.length),
    };
    spans_report(making->schedule->call, TASK_HASH, changed, making->excerpt->hashes->len);
    g_array_append_val(making->excerpt->hashes, expected);
}

static void move_bindings(Task *task, Range span, Block *block)
{
    for (guint i = 0; i < task->ranges->len; i++) {
        Range *range = &g_array_index(task->ranges, Range, i);
        if (range->block != span.block)
            continue;
        range->block = block;
        range->offset = range->length ? range->offset - span.offset : 0;
    }
}

static bool has_snapshots(const Making *making, const GArray *spans)
{
    for (guint i = 0; i < spans->len; i++) {
        uint64_t size = g_array_index(spans, Range, i).length;
        g_autoptr(GBytes) before = snapshot(making, making->number + i, size);
        if (!before)
            return false;
    }
    return true;
}

static void add_dispatch(Making *making, const Task *original)
{
    Excerpt *excerpt = making->excerpt;
    Task *task = task_copy(original);
    g_ptr_array_add(making->schedule->call, task);
    g_autoptr(GArray) spans = spans_of(original);
    g_autoptr(GBytes) zeros = g_bytes_new(NULL, 0); /* a block with any piece begins as zeros */
    guint earlier_hashes = excerpt->hashes->len;
    bool has_real_inputs = has_snapshots(making, spans);
    for (guint i = 0; i < spans->len; i++) {
        Range span = g_array_index(spans, Range, i);
        g_autoptr(GBytes) before = snapshot(making, making->number + i, span.length);
        g_autoptr(GBytes) after = snapshot(making, making->number + spans->len + i, span.length);
        Block *block = schedule_add_block(making->schedule, BLOCK_WORKING, span.length);
        block_add_piece(block, 0, has_real_inputs ? before : zeros);
        move_bindings(task, span, block);
        if (has_real_inputs && after)
            expect_change(making, task, block, before, after);
    }
    making->number += 2 * spans->len;
    excerpt->dispatches++;
    excerpt->with_real_inputs += has_real_inputs;
    excerpt->checked += excerpt->hashes->len > earlier_hashes;
}

Excerpt *excerpt_make(Schedule *schedule, const char *glob, const Report *answer)
{
    Excerpt *excerpt = g_new0(Excerpt, 1);
    excerpt->hashes = g_array_new(FALSE, FALSE, sizeof(Expected));
    g_autoptr(GPtrArray) whole = g_steal_pointer(&schedule->call);
    g_autoptr(GHashTable) taken = g_hash_table_new(NULL, NULL);
    schedule->call = tasks_new();
    schedule->keeps_state = true; /* a dispatch may write over its inputs */
    g_ptr_array_set_size(schedule->start_up, 0);
    g_array_set_size(schedule->outputs, 0);
    Making making = {.schedule = schedule, .answer = answer, .excerpt = excerpt};
    FOR_EACH (const Task, task, whole)
        if (is_chosen(task, glob, taken))
            add_dispatch(&making, task);
    return excerpt;
}

void excerpt_free(Excerpt *excerpt)
{
    g_array_unref(excerpt->hashes);
    g_free(excerpt);
}

const Task *excerpt_find_wrong(const Excerpt *excerpt, const Report *report)
{
    const Task *doubtful = NULL;
    for (guint number = 0; number < excerpt->hashes->len; number++) {
        const Expected *expected = &g_array_index(excerpt->hashes, Expected, number);
        uint64_t hash = 0;
        if (report_hash(report, number, &hash) && hash == expected->hash)
            continue;
        if (!expected->dispatch->kernel->has_unordered_sums)
            return expected->dispatch;
        doubtful = expected->dispatch;
    }
    return doubtful;
}
