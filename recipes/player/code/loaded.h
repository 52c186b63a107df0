/* A shared object as it would lie in memory at address 0, where an address is an offset. */
#pragma once

#include "recipes/player/code/span.h"

#define POINTER_SIZE 8

typedef struct Loaded {
    int machine; /* EM_RISCV and the like */
    GByteArray *memory;
    GArray *pointers; /* of uint64_t, ascending: where the words are that move with it */
    uint64_t code_start, code_end;
    GArray *truncations; /* of uint64_t: where the instructions are that trip an old qemu */
} Loaded;

Loaded *loaded_read(Span elf, GError **error);
void loaded_free(Loaded *loaded);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Loaded, loaded_free)

static inline Span loaded_span(const Loaded *loaded)
{
    return (Span){.data = loaded->memory->data, .size = loaded->memory->len};
}

static inline bool loaded_is_code(const Loaded *loaded, uint64_t address)
{
    return address >= loaded->code_start && address < loaded->code_end;
}

/* Where the word at this address points; 0 if it is no pointer, or one that leads outside. */
uint64_t loaded_follow(const Loaded *loaded, uint64_t address);

/* `what` completes "its machine code is damaged: " and "its machine code ". */
#define fail_damaged_code(error, what) \
    fail(error, EINVAL, "its machine code is damaged: %s; compile the model again", what)
#define fail_unplayable_code(error, what, ...)                                \
    fail(error, ENOTSUP,                                                      \
         "its machine code " what ", which the player does not support; use " \
         "IREE's own run-time",                                               \
         ##__VA_ARGS__)
