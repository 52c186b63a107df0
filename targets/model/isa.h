/* What code needs of a CPU, or what a CPU has. RISC-V code that is built for longer vectors than
 * the CPU's runs without complaint and gives wrong numbers, so this is checked before it runs. */
#pragma once

#include "core/base/base.h"

typedef struct {
    const char *arch; /* as `uname -m` says it, and never freed; NULL if unknown or any */
    int vector_bits;  /* RISC-V's VLEN: the least that code needs, or a CPU's; 0 for none */
} Isa;

/* What code needs that is compiled with these flags. This is quick. */
Isa isa_of_flags(Words flags);

/* What a program needs, or the executables in a .vmfb. A .vmfb is read whole, which is too slow for
 * a plan. */
Isa isa_of_file(const char *path);
Isa isa_of_bytes(const char *bytes, size_t size);

/* The vector_bits of `rv64gcv_zvl256b`, `rv64i2p1_v1p0` or `+m,+v,+zvl256b`. */
int isa_vector_bits(const char *features);

/* Fails with ENOEXEC unless `what` can run on `where`. Both are names for the message. */
bool isa_check(const char *what, Isa needs, const char *where, Isa has, GError **error);
