/* The platform under Linux, with no C library, and only such system calls as every kernel has. The
 * one argument, if any, is a file for the data that would be printed. */
#include "recipes/player/program/player.h"

#if defined(__x86_64__)
enum {
    CALL_WRITE = 1,
    CALL_MMAP = 9,
    CALL_MPROTECT = 10,
    CALL_SIGACTION = 13,
    CALL_SETITIMER = 38,
    CALL_SIGALTSTACK = 131,
    CALL_CLOCK_GETTIME = 228,
    CALL_EXIT_GROUP = 231,
    CALL_OPENAT = 257,
};
#define PC_IN_CONTEXT 168
#else
enum {
    CALL_OPENAT = 56,
    CALL_WRITE = 64,
    CALL_EXIT_GROUP = 94,
    CALL_SETITIMER = 103,
    CALL_CLOCK_GETTIME = 113,
    CALL_SIGALTSTACK = 132,
    CALL_SIGACTION = 134,
    CALL_MMAP = 222,
    CALL_MPROTECT = 226,
};
#if defined(__aarch64__)
#define PC_IN_CONTEXT 440
#else
#define PC_IN_CONTEXT 176
#endif
#endif

enum { SIGILL = 4, SIGTRAP = 5, SIGBUS = 7, SIGFPE = 8, SIGSEGV = 11, SIGALRM = 14 };
enum { STANDARD_OUTPUT = 1, STANDARD_ERROR = 2 };

#define WITH_INFO_ON_STACK_RESTARTING 0x18000004
#define WITH_RESTORER 0x04000000
#define ADDRESS_IN_INFO 16
#define READ_AND_WRITE 3
#define PRIVATE_ANONYMOUS_UNRESERVED 0x4022
#define WORKING_DIRECTORY (-100)
#define WRITE_CREATE_TRUNCATE 01101
#define MONOTONIC_CLOCK 1

#define SECOND 1000000000ULL
#define GUARD FULL_STACK /* so that no frame reaches over it */
#define SIGNAL_STACK (1 << 20)

typedef struct {
    void (*handler)(int signal, const char *info, const char *context);
    uint64_t flags;
    void (*restorer)(void); /* RISC-V has its mask here */
    uint64_t mask;
} SignalAction;

/* In assembly. A call gives a negative errno if it fails. */
int64_t linux_call(uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e, uint64_t f,
                   uint64_t number);
uint64_t linux_ticks(void);
void linux_restore(void);
_Noreturn void linux_play_on(const char *unit, Address stack_top);

/* Called from there, with the number of arguments and then those. */
_Noreturn void linux_start(const uint64_t *arguments);

static int64_t data_file = -1;
static uint64_t uncounted_ticks;
static uint64_t uncounted_nanoseconds;

static int64_t call(uint64_t number, uint64_t a, uint64_t b, uint64_t c, uint64_t d)
{
    return linux_call(a, b, c, d, 0, 0, number);
}

void platform_exit(int status)
{
    for (;;)
        call(CALL_EXIT_GROUP, (uint64_t)status, 0, 0, 0);
}

static bool write_all(int64_t file, const void *bytes, uint64_t length)
{
    for (uint64_t at = 0; at < length;) {
        int64_t written = call(CALL_WRITE, (uint64_t)file, (Address)bytes + at, length - at, 0);
        if (written <= 0)
            return false;
        at += (uint64_t)written;
    }
    return true;
}

static _Noreturn void give_up(const char *message)
{
    uint64_t length = 0;
    while (message[length])
        length++;
    write_all(STANDARD_ERROR, message, length);
    platform_exit(EXIT_FAULT);
}

void platform_print(const char *text, uint64_t length)
{
    if (!write_all(STANDARD_OUTPUT, text, length))
        give_up("the player cannot write its report\n");
}

bool platform_save(const uint8_t *bytes, uint64_t length)
{
    if (data_file < 0)
        return false;
    if (!write_all(data_file, bytes, length))
        give_up("the player cannot write to the file for its outputs; is the disk full?\n");
    return true;
}

uint64_t platform_count(void)
{
    return linux_ticks() - uncounted_ticks;
}

uint64_t platform_nanoseconds(void)
{
    uint64_t time[2] = {0, 0};
    call(CALL_CLOCK_GETTIME, MONOTONIC_CLOCK, (Address)time, 0, 0);
    return time[0] * SECOND + time[1] - uncounted_nanoseconds;
}

void platform_uncounted(Chore chore, const Action *action)
{
    if (!chore)
        return;
    uint64_t began = platform_count();
    uint64_t began_at = platform_nanoseconds();
    chore(action);
    uncounted_ticks += platform_count() - began;
    uncounted_nanoseconds += platform_nanoseconds() - began_at;
}

/* An overflow meets the guard. */
bool platform_kept_stack(void)
{
    return true;
}

static void on_signal(int signal, const char *info, const char *context)
{
    Address instruction = *(const Address *)(context + PC_IN_CONTEXT);
    if (signal != SIGALRM)
        play_fail("signal", (uint64_t)signal, *(const Address *)(info + ADDRESS_IN_INFO),
                  instruction);
    play_look(platform_nanoseconds(), SECOND / 2, 0, instruction);
}

static void catch_signals(Address stack)
{
    static const uint8_t signals[] = {SIGILL, SIGTRAP, SIGBUS, SIGFPE, SIGSEGV, SIGALRM};
    static const uint64_t each_second[] = {1, 0, 1, 0};
    uint64_t where[] = {stack, 0, SIGNAL_STACK};
    SignalAction action = {.handler = on_signal, .flags = WITH_INFO_ON_STACK_RESTARTING};
#if defined(__x86_64__)
    action.flags |= WITH_RESTORER;
    action.restorer = linux_restore;
#endif
    call(CALL_SIGALTSTACK, (Address)where, 0, 0, 0);
    for (uint64_t i = 0; i < sizeof signals; i++)
        call(CALL_SIGACTION, signals[i], (Address)&action, 0, sizeof action.mask);
    call(CALL_SETITIMER, 0, (Address)each_second, 0, 0);
}

/* Gives the top of the stack, above which lies that for signals. */
static Address make_stacks(void)
{
    uint64_t size = FULL_STACK + SIGNAL_STACK;
    int64_t guard =
        linux_call(0, GUARD + size, 0, PRIVATE_ANONYMOUS_UNRESERVED, UINT64_MAX, 0, CALL_MMAP);
    Address bottom = (Address)guard + GUARD;
    if (guard < 0 || call(CALL_MPROTECT, bottom, size, READ_AND_WRITE, 0) < 0)
        give_up("the player has no memory for its stack\n");
    return bottom + FULL_STACK;
}

void linux_start(const uint64_t *arguments)
{
    if (arguments[0] > 2)
        give_up("the player takes one argument at most: a file for its outputs\n");
    if (arguments[0] == 2) {
        data_file = call(CALL_OPENAT, (uint64_t)WORKING_DIRECTORY, arguments[2],
                         WRITE_CREATE_TRUNCATE, 0666);
        if (data_file < 0)
            give_up("the player cannot create the file for its outputs\n");
    }
    uncounted_nanoseconds = platform_nanoseconds();
    Address stack_top = make_stacks();
    catch_signals(stack_top);
    linux_play_on("ticks", stack_top);
}
