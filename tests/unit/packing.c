/* A packed program does what its schedule says, however its blocks came to share memory. */
#include "core/base/files.h"
#include "recipes/player/layout.h"
#include "recipes/player/pack.h"

#include <sys/utsname.h>

#define MOST_BLOCKS 12
#define LARGEST_BLOCK 300

static char *directory;

static Range whole(Block *block)
{
    return (Range){.block = block, .length = block->size};
}

static Task *add_task(GPtrArray *tasks, TaskKind kind, Range range)
{
    Task *task = task_new(kind);
    g_array_append_val(task->ranges, range);
    g_ptr_array_add(tasks, task);
    return task;
}

static void add_output(Schedule *schedule, Block *block)
{
    Output output = {.type = {.element = ELEMENT_I8, .rank = 1, .dims = {(int64_t)block->size}},
                     .range = whole(block)};
    g_array_append_val(schedule->outputs, output);
}

/* A schedule, and what its blocks would hold if each had memory of its own. */
typedef struct {
    Schedule *schedule;
    uint8_t bytes[MOST_BLOCKS][LARGEST_BLOCK];
    GByteArray *sent;
} Trial;

static int pick(int below)
{
    return g_test_rand_int_range(0, below);
}

static Range pick_range(const Trial *trial, int number, uint64_t length)
{
    Block *block = trial->schedule->blocks->pdata[number];
    uint64_t offset = (uint64_t)pick((int)(block->size - length) + 1);
    return (Range){.block = block, .offset = pick(2) ? offset : offset / 8 * 8, .length = length};
}

static void add_block(Trial *trial, GPtrArray *tasks)
{
    uint8_t *bytes = trial->bytes[trial->schedule->blocks->len];
    int size = 1 + pick(LARGEST_BLOCK);
    Block *block = schedule_add_block(trial->schedule, BLOCK_WORKING, (uint64_t)size);
    if (pick(4)) {
        memset(bytes, pick(256), block->size);
        add_task(tasks, TASK_FILL, whole(block))->pattern = bytes[0] * 0x0101010101010101U;
        return;
    }
    int offset = pick(size);
    for (int i = offset; i < size; i++)
        bytes[i] = (uint8_t)pick(256);
    g_autoptr(GBytes) piece = g_bytes_new(bytes + offset, (size_t)(size - offset));
    block_add_piece(block, (uint64_t)offset, piece);
}

static void add_random_task(Trial *trial, GPtrArray *tasks)
{
    const GPtrArray *blocks = trial->schedule->blocks;
    if (blocks->len < 2 || (blocks->len < MOST_BLOCKS && pick(2))) {
        add_block(trial, tasks);
        return;
    }
    int to = (int)blocks->len - 1;
    int from = pick(to);
    uint64_t most = MIN(((Block *)blocks->pdata[to])->size, ((Block *)blocks->pdata[from])->size);
    Range source = pick_range(trial, from, (uint64_t)pick((int)most + 1));
    Range target = pick_range(trial, to, source.length);
    g_array_append_val(add_task(tasks, TASK_COPY, source)->ranges, target);
    memcpy(trial->bytes[to] + target.offset, trial->bytes[from] + source.offset, source.length);
    add_task(tasks, TASK_SEND, whole(target.block));
    g_byte_array_append(trial->sent, trial->bytes[to], (guint)target.block->size);
}

static GString *run_natively(const Schedule *schedule)
{
    struct utsname system;
    g_assert_cmpint(uname(&system), ==, 0);
    g_autofree char *program = path_join(directory, "program");
    g_autofree char *data = path_join(directory, "data");
    Packing packing = {
        .platform = PLATFORM_LINUX, .arch = system.machine, .samples = 1, .sends_outputs = true};
    Packed packed;
    g_assert_true(pack_write(schedule, &packing, program, &packed, NULL));
    g_autofree char *report = NULL;
    int status = -1;
    g_assert_true(g_spawn_sync(NULL, (char **)WORDS(program, data), NULL, G_SPAWN_DEFAULT, NULL,
                               NULL, &report, NULL, &status, NULL));
    g_assert_cmpint(status, ==, 0);
    g_assert_true(g_str_has_suffix(report, PLAYER_MARK "end\n"));
    return file_read(data, 1 << 20, NULL);
}

static void programs_follow_schedules(void)
{
    for (int round = 0; round < 200; round++) {
        g_autoptr(Schedule) schedule = schedule_new();
        g_autoptr(GByteArray) sent = g_byte_array_new();
        Trial trial = {.schedule = schedule, .sent = sent};
        for (int i = pick(10); i > 0; i--)
            add_random_task(&trial, schedule->start_up);
        for (int i = pick(20); i >= 0; i--)
            add_random_task(&trial, schedule->call);
        int output = pick((int)schedule->blocks->len);
        Block *block = schedule->blocks->pdata[output];
        add_output(schedule, block);
        g_byte_array_append(sent, trial.bytes[output], (guint)block->size);

        g_autoptr(GString) received = run_natively(schedule);
        g_assert_cmpmem(received->str, received->len, sent->data, sent->len);
    }
}

static Block *add_filled_block(Schedule *schedule, GPtrArray *tasks, uint64_t size)
{
    Block *block = schedule_add_block(schedule, BLOCK_WORKING, size);
    add_task(tasks, TASK_FILL, whole(block));
    return block;
}

static void only_passing_blocks_share(void)
{
    g_autoptr(Schedule) schedule = schedule_new();
    Block *kept = add_filled_block(schedule, schedule->start_up, 10);
    add_task(schedule->call, TASK_HASH, whole(kept));
    Block *first = add_filled_block(schedule, schedule->call, 1000);
    Block *second = add_filled_block(schedule, schedule->call, 500);
    schedule_add_block(schedule, BLOCK_WORKING, 7777);

    g_autoptr(StandIns) none = stand_ins_new();
    g_autoptr(Layout) layout = layout_new(schedule, none);
    g_assert_cmpuint(layout->needed, ==, 1010);
    g_assert_cmpuint(layout_block(layout, first), ==, layout_block(layout, second));
    g_assert_cmpuint(layout_block(layout, kept) + kept->size, <, layout_block(layout, first));
    g_assert_cmpuint(layout_block(layout, first) % BLOCK_ALIGNMENT, ==, 0);
}

static void check_refusal(const Schedule *schedule, Packing packing, int code, const char *pattern)
{
    g_autofree char *path = path_join(directory, "refused");
    g_autoptr(GError) error = NULL;
    Packed packed;
    g_assert_false(pack_write(schedule, &packing, path, &packed, &error));
    g_assert_error(error, FAILURE, code);
    g_assert_true(g_pattern_match_simple(pattern, error->message));
    g_assert_false(file_exists(path));
}

static void refusals_name_their_cause(void)
{
    g_autoptr(Schedule) schedule = schedule_new();
    add_filled_block(schedule, schedule->call, 300 << 20);
    check_refusal(schedule, (Packing){.machine = "Rocket", .memory = 256 << 20}, ENOMEM,
                  "*302.0*MiB*Rocket has 256.0*MiB*");
    check_refusal(schedule, (Packing){.arch = "x86_64"}, ENOTSUP, "*x86_64*bare metal*");

    for (int i = 0; i < 32; i++)
        add_output(schedule, add_filled_block(schedule, schedule->call, 1ULL << 59));
    add_filled_block(schedule, schedule->call, UINT64_MAX);
    check_refusal(schedule, (Packing){.platform = PLATFORM_LINUX}, ENOMEM, "*EiB*");

    schedule->keeps_state = true;
    check_refusal(schedule, (Packing){.samples = 2}, EINVAL, "*keeps state*");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    directory = g_dir_make_tmp("packing-XXXXXX", NULL);
    g_test_add_func("/packing/programs", programs_follow_schedules);
    g_test_add_func("/packing/sharing", only_passing_blocks_share);
    g_test_add_func("/packing/refusals", refusals_name_their_cause);
    int status = g_test_run();
    file_remove_tree(directory, NULL);
    g_free(directory);
    return status;
}
