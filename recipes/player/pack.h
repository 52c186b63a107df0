/* Packing: a player, with a schedule appended, as one static ELF file. The same request gives the
 * same bytes. */
#pragma once

#include "recipes/player/host/schedule.h"
#include "recipes/player/program/image.h"

typedef enum { PLATFORM_BARE_METAL, PLATFORM_LINUX } Platform;

typedef struct {
    /* For the head of the report, so that a log alone makes a result. Each may be NULL. */
    const char *model;
    const char *variant;
    const char *function;
    const char *only_dispatch; /* the pattern, for an excerpt of a call */
    Words shapes;

    Platform platform;
    const char *arch;   /* for a schedule that has no code */
    int samples;        /* at least 1 */
    double sample_s;    /* under Linux; with 0, a sample is one call, and none comes before */
    bool sends_outputs; /* of the first call */
    bool profiles;
    bool announces; /* each dispatch, before it begins */
    uint64_t processor_word;

    /* On bare metal. */
    const char *machine; /* for messages */
    uint64_t memory;     /* that it has; 0 for as much as is needed */
    Console console;
    Counter counter;
    bool suits_old_qemu;
    uint64_t longest_task; /* in instructions, if that is known: a hang is then ended; or 0 */
    bool is_slow;          /* as RTL is, so a dispatch that takes long is named much sooner */
} Packing;

typedef struct {
    uint64_t memory_needed;  /* for code, weights and buffers, as the report says */
    uint64_t memory_spanned; /* by those, the player and its stack: what an emulator must have */
    bool has_accelerator;    /* in a kernel that is dispatched */
    bool was_suited;         /* to old qemu */
} Packed;

/* Fails with ENOMEM if the machine has too little, with ENOTSUP if there is no player for the code,
 * and with EINVAL for several calls of a schedule that keeps state. */
bool pack_write(const Schedule *schedule, const Packing *packing, const char *path, Packed *packed,
                GError **error);

/* Whether there is a player for Linux on that architecture. */
bool pack_has_player(const char *arch);
