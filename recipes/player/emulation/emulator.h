/* The programs that run a bare-metal ELF on this machine and count its instructions: qemu's model
 * of a whole system, and Spike. */
#pragma once

#include "core/plan/step.h"
#include "recipes/player/pack.h"

#define QEMU_SYSTEM "qemu-system-riscv64"
#define SPIKE "spike"

/* The plan owns it. */
typedef struct {
    const char *name; /* QEMU_SYSTEM or SPIKE */
    const char *program;
    int vector_bits;
    const char *isa; /* Spike's, if the user chose it */
    Words options;   /* the user's, which may load Spike's extensions; or NULL */
    int release;     /* qemu's major version, once emulator_prepare() has asked */
} Emulator;

/* The program that a config `named`, or else `name` on PATH. It fails with ENOENT if that is
 * missing, except in a dry run. */
const char *emulator_find_program(Plan *plan, const char *name, const char *named,
                                  const char *way_out, GError **error);

/* These fail likewise. `config` is that of the backend of the same name. */
Emulator *emulator_find_qemu(Plan *plan, const Json *config, int vector_bits, GError **error);
Emulator *emulator_find_spike(Plan *plan, const Json *config, int vector_bits, GError **error);

/* Whether the user's options load any, which may be an accelerator. */
bool emulator_has_extensions(const Emulator *emulator);

/* Finds out what the two functions below need. */
bool emulator_prepare(Step *step, Emulator *emulator, GError **error);

/* Sets what depends on the machine. */
void emulator_fit_packing(const Emulator *emulator, Packing *packing);

/* `memory` is the least that it must have, in bytes. */
List *emulator_command(const Emulator *emulator, const char *elf, uint64_t memory);
