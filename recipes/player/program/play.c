/* Carries out the image's lists, measures them, and names what went wrong. */
#include "recipes/player/program/player.h"

#define WORD sizeof(uint64_t)
#define RUN 8                 /* words that are filled or copied in one round of a loop */
#define TRIALS_IN_A_SAMPLE 10 /* the calls that find a sample's size take about that much less */
#define RATIO_STEPS 1024
#define PATIENCE_GROWTH 32 /* by this part of the time so far, so that a long run says little */

typedef int (*Function)(const Environment *, const Grid *, const Workgroup *);
typedef uint64_t __attribute__((may_alias)) Word;
typedef uint32_t __attribute__((may_alias)) Half;

/* What a trap or a timer finds. */
static const Action *volatile running;
static volatile uint64_t lists_played;
static volatile Chore after_action;
static volatile bool is_measuring_vectors;
static Workgroup workgroup; /* in the first row between dispatches */

/* The offset is -1 outside the dispatch's executable. Instructions are aligned to two bytes. */
static void say_place(const Action *action, Address instruction)
{
    uint64_t offset = instruction - action->executable;
    bool is_inside = instruction && offset < action->executable_size;
    const uint8_t *bytes = (const uint8_t *)instruction;
    uint32_t word = 0;
    for (unsigned i = 0; is_inside && i < sizeof word; i++)
        word |= (uint32_t)bytes[i] << 8 * i;
    say_number(is_inside ? offset : UINT64_MAX);
    say_number(word);
    say_number(workgroup.x);
    say_number(workgroup.y);
    say_number(workgroup.z);
    say_text((const char *)action->description);
}

static void say_event(const char *word, uint64_t cause, uint64_t value, const Action *action,
                      Address instruction)
{
    say_begin(word);
    say_number(cause);
    say_number(value);
    if (action)
        say_place(action, instruction);
    say_end();
    say_flush();
}

void play_fail(const char *word, uint64_t cause, uint64_t value, Address instruction)
{
    const Action *action = running;
    running = 0; /* so that no timer cuts in */
    if (is_measuring_vectors)
        say_event("vectors", 0, image.vector_bits, 0, 0);
    else
        say_event(word, cause, value, action, instruction);
    platform_exit(EXIT_FAULT);
}

/* Otherwise the action that was slow would get the blame for a later hang. */
static void take_name_back(const Action *action)
{
    after_action = 0;
    say_event("left", 0, 0, 0, 0);
}

void play_look(uint64_t now, uint64_t patience, uint64_t limit, Address instruction)
{
    static const Action *seen;
    static uint64_t seen_in_list;
    static uint64_t seen_since;
    static uint64_t named_after;
    if (running != seen || lists_played != seen_in_list) {
        seen = running;
        seen_in_list = lists_played;
        seen_since = now;
        named_after = patience + now / PATIENCE_GROWTH;
    }
    if (!seen)
        return;
    uint64_t taken = now - seen_since;
    if (limit && taken >= limit)
        play_fail("stuck", taken, 0, instruction);
    if (taken < named_after)
        return;
    say_event("busy", taken, 0, seen, instruction);
    named_after = 2 * taken;
    after_action = take_name_back;
}

/* False after the last, and then back at the first. */
static bool find_next_row(const Grid *grid)
{
    if (++workgroup.y < grid->count_y)
        return true;
    workgroup.y = 0;
    if (++workgroup.z < grid->count_z)
        return true;
    workgroup.z = 0;
    return false;
}

/* Most grids are one row of workgroups. None is empty. */
static void dispatch(const Action *action)
{
    Function function = (Function)action->function;
    const Grid *grid = &action->grid;
    uint32_t count = grid->count_x;
    do {
        uint32_t x = 0;
        do {
            workgroup.x = x;
            int status = function((const Environment *)action->environment, grid, &workgroup);
            if (status)
                play_fail("failed", (uint32_t)status, 0, 0);
            x++;
        } while (x != count);
    } while ((grid->count_y | grid->count_z) > 1 && find_next_row(grid));
}

/* The pattern is in step with the addresses, since a fill is aligned to the pattern's size. */
static void fill(Address to, uint64_t length, uint64_t pattern)
{
    Address end = to + length;
    for (; to < end && to % WORD; to++)
        *(uint8_t *)to = (uint8_t)(pattern >> 8 * (to % WORD));
    for (; to + sizeof(Word[RUN]) <= end; to += sizeof(Word[RUN])) {
#pragma GCC unroll 8
        for (int i = 0; i < RUN; i++)
            ((Word *)to)[i] = pattern;
    }
    for (; to + WORD <= end; to += WORD)
        *(Word *)to = pattern;
    for (; to < end; to++)
        *(uint8_t *)to = (uint8_t)(pattern >> 8 * (to % WORD));
}

static void copy(Address to, Address from, uint64_t length)
{
    Address end = to + length;
    Address misalignment = (to | from) % WORD;
    for (; !misalignment && to + sizeof(Word[RUN]) <= end; to += sizeof(Word[RUN])) {
#pragma GCC unroll 8
        for (int i = 0; i < RUN; i++)
            ((Word *)to)[i] = ((const Word *)from)[i];
        from += sizeof(Word[RUN]);
    }
    for (; misalignment % sizeof(Half) == 0 && to + sizeof(Half) <= end; to += sizeof(Half)) {
        *(Half *)to = *(const Half *)from;
        from += sizeof(Half);
    }
    for (; to < end; to++, from++)
        *(uint8_t *)to = *(const uint8_t *)from;
}

static void send(const Action *action)
{
    const uint8_t *bytes = (const uint8_t *)action->from;
    if (platform_save(bytes, action->length))
        return;
    for (uint64_t at = 0; at < action->length; at += BYTES_IN_A_LINE) {
        uint64_t left = action->length - at;
        say_begin("data");
        say_number(action->number);
        say_bytes(bytes + at, left < BYTES_IN_A_LINE ? left : BYTES_IN_A_LINE);
        say_end();
    }
}

static void report(const Action *action)
{
    if (action->kind == ACTION_ANNOUNCE) {
        say_event("entered", 0, 0, action + 1, 0);
        return;
    }
    if (action->kind == ACTION_SEND)
        send(action);
    say_begin("hash");
    say_number(action->number);
    say_number(image_hash((const uint8_t *)action->from, action->length));
    say_end();
}

/* Kept apart, so that the loop over dispatches has all the registers. */
static __attribute__((noinline)) void do_other(const Action *action)
{
    if (action->kind > ACTION_COPY) {
        platform_uncounted(report, action);
        return;
    }
    running = action;
    if (action->kind == ACTION_FILL)
        fill(action->to, action->length, action->pattern);
    else
        copy(action->to, action->from, action->length);
}

/* One reading of the counter ends an action and begins the next. */
static void play_list(Address list)
{
    const Action *action = (const Action *)list;
    lists_played++;
    uint64_t began = action->spent ? platform_count() : 0;
    for (; action->kind != ACTION_END; action++) {
        if (__builtin_expect(action->kind == ACTION_DISPATCH, true)) {
            running = action;
            dispatch(action);
        } else {
            do_other(action);
        }
        running = 0;
        /* With no test here, the count does not depend on when the timer came. */
        platform_uncounted(after_action, action);
        if (__builtin_expect(action->spent != 0, true)) {
            uint64_t ended = platform_count();
            *(uint64_t *)action->spent += ended - began;
            began = ended;
        }
    }
}

typedef struct {
    uint64_t count, nanoseconds;
} Cost;

static Cost measure(Address list, uint64_t times)
{
    uint64_t began_at = platform_nanoseconds();
    uint64_t began = platform_count();
    for (uint64_t i = 0; i < times; i++)
        play_list(list);
    uint64_t count = platform_count() - began;
    return (Cost){.count = count, .nanoseconds = platform_nanoseconds() - began_at};
}

static void start_up(void)
{
    workgroup.local_memory = image.local_memory;
    workgroup.local_memory_size = (uint32_t)image.local_memory_size;
    Cost cost = measure(image.start_up, 1);
    say_begin("started");
    say_number(cost.count);
    say_end();
}

/* Gives the number of calls that fill a sample. The first also brings the pages in. */
static uint64_t warm_up(void)
{
    uint64_t calls = 1;
    uint64_t taken = measure(image.call, calls).nanoseconds;
    play_list(image.after_first_call);
    if (taken < image.sample_ns)
        taken = measure(image.call, calls).nanoseconds;
    while (taken < image.sample_ns / TRIALS_IN_A_SAMPLE) {
        calls *= 2;
        taken = measure(image.call, calls).nanoseconds;
    }
    fill(image.spent, image.spent_in_calls * WORD, 0);
    return calls * (image.sample_ns * RATIO_STEPS / (taken + 1)) / RATIO_STEPS + 1;
}

static void take_sample(uint64_t calls)
{
    Cost cost = measure(image.call, calls);
    say_begin("sample");
    say_number(calls);
    say_number(cost.count);
    say_number(cost.nanoseconds);
    say_end();
}

/* Code for longer vectors would give wrong numbers, and no trap. */
static void check_vectors(void)
{
    is_measuring_vectors = true;
    uint64_t bits = image.vector_bits ? platform_vector_bits() : 0;
    is_measuring_vectors = false;
    if (bits < image.vector_bits)
        play_fail("vectors", bits, image.vector_bits, 0);
}

static void say_profile(void)
{
    const uint64_t *spent = (const uint64_t *)image.spent;
    for (uint64_t i = 0; i < image.spent_count; i++) {
        say_begin("spent");
        say_number(i);
        say_number(spent[i]);
        say_end();
    }
}

void play(const char *unit)
{
    say_begin("unit");
    say_text(unit);
    say_end();
    check_vectors();
    start_up();
    uint64_t calls = image.sample_ns ? warm_up() : 1;
    for (uint64_t sample = 0; sample < image.samples; sample++) {
        take_sample(calls);
        if (!sample && !image.sample_ns)
            play_list(image.after_first_call);
    }
    if (!platform_kept_stack())
        play_fail("stack", 0, 0, 0);
    say_profile();
    say_begin("end");
    say_end();
    say_flush();
    platform_exit(0);
}
