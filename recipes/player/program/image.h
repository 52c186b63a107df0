/* What the packer appends to a player, as both see it. Every address is final, since a player is
 * linked at a fixed one. docs/player.md describes the lines that a player prints. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define REPORT_FORMAT 1
#define PLAYER_MARK "player: " /* begins each of those lines */
#define BYTES_IN_A_LINE 256    /* of the data that it sends */
#define LONGEST_REPORT_LINE 1024
#define FULL_STACK (65 << 20) /* Merlin lets a dispatch take 64 MiB */

/* The flags of `uses` and `step`. */
#define USES_VECTORS 1
#define USES_ACCELERATOR 2
#define IN_START_UP 4

typedef uint64_t Address;

/* These three are the arguments of a dispatch, in version 6 of IREE's interface for executables. */
typedef struct {
    Address constants;
    Address imports[3];
    uint64_t processor[8];
} Environment;

typedef struct {
    uint32_t size_x, size_y;
    uint16_t size_z;
    uint16_t constant_count;
    uint32_t count_x, count_y;
    uint16_t count_z;
    uint8_t concurrency;
    uint8_t binding_count;
    Address constants, bindings, lengths;
} Grid;

typedef struct {
    uint32_t x, y;
    uint16_t z;
    uint32_t processor;
    Address local_memory;
    uint32_t local_memory_size;
} Workgroup;

typedef enum {
    ACTION_END,      /* of a list */
    ACTION_DISPATCH, /* of at least one workgroup */
    ACTION_FILL,
    ACTION_COPY,
    ACTION_SEND,     /* prints `from`, and then its hash */
    ACTION_HASH,     /* prints only that */
    ACTION_ANNOUNCE, /* names the next action at once, in case that never ends */
} ActionKind;

typedef struct {
    uint32_t kind;
    uint32_t number;     /* by which the report names what is sent or hashed */
    Address description; /* a text, for faults */
    Address spent;       /* of a uint64_t that adds up its cost; or 0 in all of a list */

    Address function;
    Address environment;
    Address executable;
    uint64_t executable_size;
    Grid grid;

    Address to, from;
    uint64_t length;
    uint64_t pattern; /* repeated to fill the word */
} Action;

/* No way of printing suits both qemu and fesvr, and the wrong one hangs. */
typedef enum {
    CONSOLE_FIND_OUT,
    CONSOLE_CHARACTERS, /* qemu's HTIF */
    CONSOLE_FESVR,      /* Spike, VCS, Verilator and FireSim */
    CONSOLE_SEMIHOSTING /* qemu with -semihosting, which is much faster */
} Console;

/* A player always reads mcycle, which on an emulator counts instructions. Unless it is told that
 * they are cycles, it tests what they are, and its report says what it found. */
typedef enum { COUNTER_FIND_OUT, COUNTER_CYCLES } Counter;

/* It comes first. */
typedef struct {
    Address stack_top, stack_bottom; /* on bare metal, where the assembly reads the first */
    Address start_up, call, after_first_call; /* lists of Action */
    uint64_t samples;
    uint64_t sample_ns; /* under Linux; with 0, a sample is one call, and none comes before */
    Address spent;      /* the counters of a profile */
    uint64_t spent_count;
    uint64_t spent_in_calls; /* so many of them, which come first; the others are start-up's */
    Address local_memory;
    uint64_t local_memory_size;
    Address report; /* begins with what the packer knows, which so costs no instructions */
    uint64_t report_length, report_size;
    uint64_t vector_bits; /* that the code needs */

    /* On bare metal. The last two are in the counter's unit, for one action; 0 is no limit. */
    uint32_t console, counter;
    uint64_t timer_ticks; /* between two looks at what is running */
    uint64_t patience;    /* after which it is named */
    uint64_t limit;       /* after which the player gives up */
} Image;

static inline uint64_t image_hash_word(uint64_t hash, uint64_t word)
{
    uint64_t product = (hash ^ word) * 0x9E3779B97F4A7C15U;
    return product ^ product >> 32;
}

/* Tells different data apart, at a cost that an RTL simulation can bear. */
static inline uint64_t image_hash(const uint8_t *bytes, uint64_t length)
{
    uint64_t hash = length;
    uint64_t word = 0;
    uint64_t at = 0;
    for (; (uintptr_t)bytes % sizeof word == 0 && at + sizeof word <= length; at += sizeof word) {
        __builtin_memcpy(&word, __builtin_assume_aligned(bytes + at, sizeof word), sizeof word);
        hash = image_hash_word(hash, word);
    }
    while (at < length) {
        word = 0;
        for (unsigned shift = 0; shift < 64 && at < length; shift += 8)
            word |= (uint64_t)bytes[at++] << shift;
        hash = image_hash_word(hash, word);
    }
    return hash;
}
