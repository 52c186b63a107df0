/* After the player, memory holds in this order: the actions; code; blocks with contents; the
 * report, where the file ends; working memory; and on bare metal the stack. */
#include "recipes/player/parts.h"

#define REPORT_ROOM (1 << 20) /* a longer report is printed in pieces */
#define LEAST_STACK (1 << 20)
#define MOST_MEMORY (256ULL << 30)
#define LONGEST_SAMPLE_S 1e6

/* For the timer on bare metal. Patience is in the counter's unit. */
#define INSTRUCTIONS_IN_A_TICK 100 /* on qemu and Spike */
#define CYCLES_IN_A_TICK 1000      /* on Chipyard's designs */
#define PATIENCE_ON_EMULATORS (1ULL << 25)
#define PATIENCE_ON_HARDWARE (1ULL << 30) /* where a line may cost 35 million cycles */
#define PATIENCE_IN_RTL (1ULL << 20)      /* some minutes */
#define LONGEST_KNOWN_TASK (1ULL << 50)

static bool is_bare(const Packing *packing)
{
    return packing->platform == PLATFORM_BARE_METAL;
}

static bool check_calls(const Schedule *schedule, const Packing *packing, GError **error)
{
    bool repeats = packing->samples > 1 || (!is_bare(packing) && packing->sample_s > 0);
    if (repeats && schedule->keeps_state)
        return fail(error, EINVAL,
                    "the model keeps state from one call to the next, so the player can call it "
                    "only once; ask for one sample of one call, or use IREE's own run-time");
    return actions_check(schedule->start_up, error) && actions_check(schedule->call, error);
}

static void set_timer(const Packing *packing, Image *image)
{
    bool is_hardware = packing->counter == COUNTER_CYCLES;
    uint64_t longest = MIN(packing->longest_task, LONGEST_KNOWN_TASK);
    image->patience = is_hardware ? PATIENCE_ON_HARDWARE : PATIENCE_ON_EMULATORS;
    if (packing->is_slow)
        image->patience = PATIENCE_IN_RTL;
    if (longest) {
        image->patience = 20 * longest + 100000;
        image->limit = 1000 * longest + 10000000;
    }
    uint64_t tick = is_hardware ? CYCLES_IN_A_TICK : INSTRUCTIONS_IN_A_TICK;
    image->timer_ticks = image->patience / 2 / tick;
}

static Image image_of_request(const Schedule *schedule, const Packing *packing)
{
    Image image = {.samples = (uint64_t)MAX(packing->samples, 1),
                   .vector_bits = (uint64_t)schedule->isa.vector_bits,
                   .console = packing->console,
                   .counter = packing->counter};
    if (is_bare(packing))
        set_timer(packing, &image);
    else if (packing->sample_s > 0)
        image.sample_ns = (uint64_t)(MIN(packing->sample_s, LONGEST_SAMPLE_S) * 1e9);
    return image;
}

static bool fail_for_memory(const Packing *packing, uint64_t needed, GError **error)
{
    g_autofree char *needs = g_format_size_full(needed, G_FORMAT_SIZE_IEC_UNITS);
    bool is_limited = is_bare(packing) && packing->memory && packing->memory <= MOST_MEMORY;
    g_autofree char *has =
        g_format_size_full(is_limited ? packing->memory : MOST_MEMORY, G_FORMAT_SIZE_IEC_UNITS);
    if (!is_limited)
        return fail(error, ENOMEM,
                    "the model needs %s of memory, and the player can use %s; use smaller inputs "
                    "or a smaller model",
                    needs, has);
    return fail(error, ENOMEM,
                "the model needs %s of memory with the player and its stack, and %s has %s; use a "
                "design with more memory, or a smaller model",
                needs, packing->machine ? packing->machine : "the machine", has);
}

/* Gives the stack what is left after `used` bytes. */
static bool find_span(const Packing *packing, uint64_t used, uint64_t *span, GError **error)
{
    uint64_t memory = MOST_MEMORY;
    if (is_bare(packing) && packing->memory)
        memory = MIN(memory, packing->memory / PAGE * PAGE);
    if (used + LEAST_STACK > memory)
        return fail_for_memory(packing, used + LEAST_STACK, error);
    *span = MIN(used + FULL_STACK, memory);
    return true;
}

/* Gives the address at which all but the stack ends. */
static Address give_addresses(const Contents *contents, Address address, Layout *layout,
                              Image *image)
{
    g_autoptr(GString) draft = actions_make(contents, *image, address);
    layout->stored = round_up(address + draft->len, PAGE);
    image->report = layout->stored + layout->stored_size;
    image->report_size = image->report_length + REPORT_ROOM;
    layout->working = round_up(image->report + image->report_size, PAGE);
    image->local_memory = layout->local_memory_size ? layout->working : 0;
    image->local_memory_size = layout->local_memory_size;
    return round_up(layout->working + layout->working_size, PAGE);
}

bool pack_write(const Schedule *schedule, const Packing *packing, const char *path, Packed *packed,
                GError **error)
{
    *packed = (Packed){0};
    const char *arch = schedule->isa.arch ? schedule->isa.arch : packing->arch;
    Player player;
    if (!player_find(packing->platform, arch ? arch : "riscv64", &player, error) ||
        !check_calls(schedule, packing, error))
        return false;
    g_autoptr(StandIns) stand_ins = stand_ins_new();
    if (packing->suits_old_qemu && !stand_ins_suit_old_qemu(stand_ins, schedule, error))
        return false;

    g_autoptr(Steps) steps = steps_new(schedule);
    g_autoptr(Layout) layout = layout_new(schedule, stand_ins);
    Contents contents = {
        .schedule = schedule, .packing = packing, .steps = steps, .layout = layout};
    packed->memory_needed = layout->needed;
    packed->was_suited = stand_ins_are_used(stand_ins);
    packed->has_accelerator = head_has_accelerator(steps);
    g_autoptr(GString) head = head_make(&contents, packed);

    Image image = image_of_request(schedule, packing);
    image.report_length = head->len;
    Address end = give_addresses(&contents, player.image, layout, &image);
    if (!find_span(packing, end - player.start, &packed->memory_spanned, error))
        return false;
    image.stack_bottom = end;
    image.stack_top = player.start + packed->memory_spanned;

    g_autoptr(GString) actions = actions_make(&contents, image, player.image);
    /* A simulator would take long to zero the rest. */
    Segment segment = {.actions = actions,
                       .layout = layout,
                       .head = head,
                       .head_address = image.report,
                       .end = is_bare(packing) ? image.report + head->len : end};
    return player_write(&player, &segment, path, error);
}
