/* The machine code in a module: a small shared object with a table of kernels. Nothing here runs
 * it, so it may be for any architecture. */
#pragma once

#include "targets/model/isa.h"

/* A place in the model. */
typedef struct {
    const char *file; /* its base name, as one word, which is never freed; NULL if not known */
    int line;
} SourceLine;

SourceLine source_line_at(const char *path, int line);

/* The code of a dispatch. What it calls counts as its own. */
typedef struct {
    char *name;   /* for users: dispatch_3_matmul_1x32x32_f32. One word, of printable ASCII. */
    char *symbol; /* as the executable has it; or NULL */
    SourceLine source;
    uint64_t offset;       /* of its function in the executable */
    uint64_t local_memory; /* in bytes */
    unsigned constant_count;
    unsigned binding_count;

    /* Known only for RISC-V. */
    bool has_vectors;
    bool has_accelerator;    /* RoCC or Saturn's OPU, which no stock emulator runs */
    bool has_unordered_sums; /* which may round differently on each machine */
} Kernel;

typedef struct {
    Isa isa;
    uint64_t size;           /* in memory, with the room that executable_place() may need */
    GPtrArray *kernels;      /* of Kernel, by ordinal */
    GBytes *constants;       /* that the module gives it; or NULL. Freed with it. */
    unsigned constant_count; /* of 32 bits each, that its code expects there */
    struct Loaded *loaded;
} Executable;

/* Any bytes give a message or an Executable that is safe to place. */
Executable *executable_read(GBytes *elf, GError **error);
void executable_free(Executable *executable);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Executable, executable_free)

/* Its `size` bytes, relocated to an address that is a multiple of 4096. */
GBytes *executable_place(const Executable *executable, uint64_t address);

/* qemu before 8 aborts on vector conversions that round toward zero. */
bool executable_trips_old_qemu(const Executable *executable);

/* Replaces those by jumps to code that does the same, and makes `size` larger for that. The
 * replacement adds the instructions that it costs to gp, which the player takes off its count. */
bool executable_suit_old_qemu(Executable *executable, GError **error);
