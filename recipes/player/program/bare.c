/* The platform with no operating system: one RISC-V hart in machine mode, which talks to its
 * simulator through HTIF. bare_riscv64.S has what C cannot say. */
#include "recipes/player/program/player.h"

#define TIMER_NOW ((volatile uint64_t *)0x200BFF8)
#define TIMER_ALARM ((volatile uint64_t *)0x2004000)
#define TIMER_INTERRUPT (1ULL << 63 | 7)

#define HTIF_PUT_CHARACTER (0x0101ULL << 48)
#define FESVR_WRITE 64
#define STANDARD_OUTPUT 1
#define SEMIHOSTING_WRITE_TEXT 4

#define CANARY 0x6B63617473796D21U
#define CANARIES 8
#define CANARY_SPACING 61 /* in words; odd, so that an array with a stride still meets one */

#define MOST_IN_TRIAL 32 /* instructions, well above the few of bare_try_counters() */

typedef struct {
    uint64_t cycles, instructions;
} Trial;

/* In assembly. */
extern volatile uint64_t tohost, fromhost;
Trial bare_try_counters(void);
void bare_enable_timer(void);
void bare_semihost(uint64_t operation, const void *argument);

/* Called from there. */
_Noreturn void bare_start(bool has_timer);
void bare_trap(uint64_t cause, uint64_t value, Address instruction);

static Console console; /* once something was printed */
static uint64_t limit;

static void ask_host(uint64_t request)
{
    __sync_synchronize();
    tohost = request;
    while (tohost)
        continue;
}

/* Only qemu answers. */
static bool put_character(char character)
{
    ask_host(HTIF_PUT_CHARACTER | (uint8_t)character);
    bool was_answered = fromhost != 0;
    if (was_answered)
        fromhost = 0;
    return was_answered;
}

static void write_through_fesvr(const char *text, uint64_t length)
{
    static volatile uint64_t call[8] __attribute__((aligned(64)));
    call[0] = FESVR_WRITE;
    call[1] = STANDARD_OUTPUT;
    call[2] = (Address)text;
    call[3] = length;
    ask_host((Address)call);
    while (!fromhost)
        continue;
    fromhost = 0;
}

void platform_print(const char *text, uint64_t length)
{
    const char *end = text + length;
    if (console == CONSOLE_FIND_OUT)
        console = image.console;
    if (console == CONSOLE_FIND_OUT && text < end) {
        console = put_character(*text) ? CONSOLE_CHARACTERS : CONSOLE_FESVR;
        text++;
    }
    if (console == CONSOLE_SEMIHOSTING)
        bare_semihost(SEMIHOSTING_WRITE_TEXT, text);
    else if (console == CONSOLE_FESVR)
        write_through_fesvr(text, (uint64_t)(end - text));
    else
        while (text < end)
            put_character(*text++);
}

bool platform_save(const uint8_t *bytes, uint64_t length)
{
    return false;
}

void platform_exit(int status)
{
    tohost = (uint64_t)status << 1 | 1;
    for (;;)
        continue;
}

uint64_t platform_nanoseconds(void)
{
    return 0;
}

static volatile uint64_t *canary(uint64_t number)
{
    return (volatile uint64_t *)image.stack_bottom + number * CANARY_SPACING;
}

bool platform_kept_stack(void)
{
    for (uint64_t i = 0; i < CANARIES; i++)
        if (*canary(i) != CANARY)
            return false;
    return true;
}

static void set_alarm(void)
{
    *TIMER_ALARM = *TIMER_NOW + image.timer_ticks;
}

void bare_trap(uint64_t cause, uint64_t value, Address instruction)
{
    if (cause != TIMER_INTERRUPT)
        play_fail("trap", cause, value, instruction);
    play_look(platform_count(), image.patience, limit, instruction);
    set_alarm();
}

/* Without -icount, qemu's counters follow the host's clock, by which nothing can be called stuck.
 */
static const char *find_unit(void)
{
    limit = image.limit;
    if (image.counter == COUNTER_CYCLES)
        return "cycles";
    Trial trial = bare_try_counters();
    if (trial.instructions <= MOST_IN_TRIAL)
        return trial.cycles == trial.instructions ? "instructions" : "cycles";
    limit = 0;
    return "none";
}

void bare_start(bool has_timer)
{
    const char *unit = find_unit();
#pragma GCC unroll 8
    for (uint64_t i = 0; i < CANARIES; i++)
        *canary(i) = CANARY;
    if (has_timer) {
        set_alarm();
        bare_enable_timer();
    }
    play(unit);
}
