/* For test_schedules.py: makes the schedule of a module, or of many damaged copies of it.
 *
 *   schedules ROUNDS MODULE FUNCTION [INPUT | +SCOPE=FILE]...
 *
 * With no rounds it describes the schedule. Otherwise it counts how the copies fared. */
#include "core/base/elf.h"
#include "recipes/player/host/module.h"
#include "recipes/player/pack.h"
#include "targets/tensor/files.h"

#include <fcntl.h>
#include <stdio.h>

#define COPY "damaged.vmfb"
#define PROGRAM "damaged.elf"
#define MOST_CHANGES 3
#define MOST_PACKED (64 << 20) /* bytes of blocks */

typedef struct {
    size_t start;
    size_t size;
} Region;

static void check_range(const Schedule *schedule, Range range)
{
    g_assert_true(g_ptr_array_find(schedule->blocks, range.block, NULL));
    g_assert_cmpuint(range.offset, <=, range.block->size);
    g_assert_cmpuint(range.length, <=, range.block->size - range.offset);
}

static void check_task(const Schedule *schedule, const Task *task)
{
    const Range *ranges = (const Range *)(void *)task->ranges->data;
    for (guint i = 0; i < task->ranges->len; i++)
        if (ranges[i].length || task->kind != TASK_DISPATCH)
            check_range(schedule, ranges[i]);
    if (task->kind == TASK_DISPATCH) {
        g_assert_cmpuint(task->ranges->len, ==, task->kernel->binding_count);
        g_assert_cmpuint(task->constants->len, ==, task->kernel->constant_count);
    } else {
        g_assert_cmpint(ranges[task->ranges->len - 1].block->kind, !=, BLOCK_CONSTANT);
    }
}

/* What schedule.h promises. Gives the size of all blocks. */
static uint64_t check(const Schedule *schedule)
{
    FOR_EACH (Task, task, schedule->start_up)
        check_task(schedule, task);
    FOR_EACH (Task, task, schedule->call)
        check_task(schedule, task);
    for (guint i = 0; i < schedule->outputs->len; i++) {
        const Output *output = &g_array_index(schedule->outputs, Output, i);
        uint64_t count = (uint64_t)tensor_type_count(&output->type);
        check_range(schedule, output->range);
        g_assert_cmpuint(output->range.length, ==, count * element_size(output->type.element));
    }
    uint64_t size = 0;
    FOR_EACH (Block, block, schedule->blocks) {
        size += block->size;
        for (guint i = 0; i < block->pieces->len; i++) {
            const Piece *piece = &g_array_index(block->pieces, Piece, i);
            g_assert_cmpuint(piece->offset + g_bytes_get_size(piece->bytes), <=, block->size);
        }
    }
    return size;
}

/* With its values, if they are a whole constant. */
static void describe_output(const Output *output)
{
    const Block *block = output->range.block;
    g_autoptr(GString) text = g_string_new(NULL);
    if (block->kind == BLOCK_CONSTANT && block->pieces->len == 1 &&
        output->range.length == block->size) {
        GBytes *bytes = g_array_index(block->pieces, Piece, 0).bytes;
        g_autoptr(Tensor) tensor = tensor_new(&output->type, g_bytes_ref(bytes));
        tensor_append_text(text, tensor, INT64_MAX);
    } else {
        g_autofree char *type = tensor_type_text(&output->type);
        g_string_append(text, type);
    }
    printf("output %s\n", text->str);
}

static int describe(const ScheduleRequest *request)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Schedule) schedule = schedule_make(request, &error);
    if (!schedule) {
        printf("%s %s\n", error->code == ENOTSUP ? "refused" : "failed", error->message);
        return EXIT_SUCCESS;
    }
    check(schedule);
    printf("start_up %u\nstate %d\n", schedule->start_up->len, schedule->keeps_state);
    for (guint i = 0; i < schedule->outputs->len; i++)
        describe_output(&g_array_index(schedule->outputs, Output, i));
    return EXIT_SUCCESS;
}

static void add_region(GArray *regions, const Module *module, const char *bytes, size_t size)
{
    const char *file = g_bytes_get_data(module->file, NULL);
    Region region = {.start = (size_t)(bytes - file), .size = size};
    g_array_append_val(regions, region);
}

/* The FlatBuffer, the code of each function, and each executable. */
static GArray *find_regions(const Module *module)
{
    GArray *regions = g_array_new(FALSE, FALSE, sizeof(Region));
    add_region(regions, module, module->vmfb.flat.bytes, module->vmfb.flat.size);
    GHashTableIter exports;
    void *routine;
    g_hash_table_iter_init(&exports, module->exports);
    while (g_hash_table_iter_next(&exports, NULL, &routine))
        add_region(regions, module, ((Routine *)routine)->code.bytes,
                   ((Routine *)routine)->code.size);
    FOR_EACH (GBytes, segment, module->segments) {
        size_t size;
        const char *bytes = g_bytes_get_data(segment, &size);
        if (size > SELFMAG && memcmp(bytes, ELFMAG, SELFMAG) == 0)
            add_region(regions, module, bytes, size);
    }
    return regions;
}

static uint32_t below(GRand *random, size_t limit)
{
    return (uint32_t)g_rand_int_range(random, 0, (int32_t)limit);
}

/* A small change more often leaves a program that runs on. */
static uint8_t change(GRand *random, uint8_t byte)
{
    uint8_t changed[] = {0,
                         UINT8_MAX,
                         byte + 1,
                         byte - 1,
                         byte ^ 1 << below(random, CHAR_BIT),
                         below(random, UINT8_MAX)};
    return changed[below(random, G_N_ELEMENTS(changed))];
}

static void write_damaged(GRand *random, GBytes *file, Region region)
{
    size_t size = g_bytes_get_size(file);
    g_autofree uint8_t *bytes = g_memdup2(g_bytes_get_data(file, NULL), size);
    uint32_t changes = below(random, 8 * (size_t)MOST_CHANGES);
    if (!changes)
        size = region.start + below(random, region.size);
    for (uint32_t i = 0; changes && i <= changes % MOST_CHANGES; i++) {
        uint8_t *byte = bytes + region.start + below(random, region.size);
        *byte = change(random, *byte);
    }
    g_auto(Fd) fd = open(COPY, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    g_assert_cmpint(write(fd, bytes, size), ==, (ssize_t)size);
    g_assert_no_errno(ftruncate(fd, (off_t)size));
}

/* Gives whether there was a schedule. */
static bool try_copy(const ScheduleRequest *request)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Schedule) schedule = schedule_make(request, &error);
    if (!schedule) {
        g_assert_true(error->code == EINVAL || error->code == ENOTSUP);
        g_assert_true(g_utf8_validate(error->message, -1, NULL));
        g_assert_nonnull(strstr(error->message, request->name));
        return false;
    }
    Packing packing = {.platform = PLATFORM_LINUX,
                       .arch = "riscv64",
                       .samples = 1,
                       .sends_outputs = true,
                       .profiles = true};
    Packed packed;
    if (check(schedule) <= MOST_PACKED && !pack_write(schedule, &packing, PROGRAM, &packed, &error))
        g_assert_nonnull(error);
    unlink(PROGRAM);
    return true;
}

static int damage(ScheduleRequest request, unsigned rounds)
{
    g_autoptr(Module) module = module_read(request.module, request.name, NULL);
    g_autoptr(GArray) regions = find_regions(module);
    g_autoptr(GRand) random = g_rand_new_with_seed(rounds);
    request.module = COPY;
    unsigned accepted = 0;
    int64_t longest = 0;
    for (unsigned i = 0; i < rounds; i++) {
        write_damaged(random, module->file, g_array_index(regions, Region, i % regions->len));
        int64_t start = g_get_monotonic_time();
        accepted += try_copy(&request);
        int64_t taken = g_get_monotonic_time() - start;
        longest = MAX(longest, taken);
    }
    printf("accepted %u\nlongest_s %.3f\n", accepted, (double)longest / G_USEC_PER_SEC);
    return EXIT_SUCCESS;
}

int main(int count, char **words)
{
    enum { ROUNDS = 1, MODULE, FUNCTION, INPUTS };
    g_assert_cmpint(count, >=, INPUTS);
    g_autoptr(GPtrArray) inputs = tensors_new();
    g_autoptr(List) scopes = list_new();
    g_autoptr(List) files = list_new();
    FOR_EACH_WORD (word, words + INPUTS) {
        if (*word != '+') {
            g_ptr_array_add(inputs, tensor_from_text(word, NULL));
            continue;
        }
        g_auto(GStrv) parts = g_strsplit(word + 1, "=", 2);
        list_add(scopes, parts[0]);
        list_add(files, parts[1]);
    }
    ScheduleRequest request = {.module = words[MODULE],
                               .name = "m.vmfb",
                               .function = words[FUNCTION],
                               .inputs = inputs,
                               .scopes = list_words(scopes),
                               .parameters = list_words(files)};
    unsigned rounds = (unsigned)g_ascii_strtoull(words[ROUNDS], NULL, 10);
    return rounds ? damage(request, rounds) : describe(&request);
}
