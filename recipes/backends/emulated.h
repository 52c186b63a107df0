/* A bare-metal machine that is an emulator on this one. The backends qemu and spike share it. */
#pragma once

#include "recipes/run/backend.h"

#define EMULATED_VLEN 256
#define EMULATED_VLEN_HELP "the bits in a vector, or 0 for none; else " G_STRINGIFY(EMULATED_VLEN)

/* For the config's `vlen`. */
char *emulated_check_vlen(const Args *args, const char *value, GError **error);
int emulated_vector_bits(const Backend *backend);
void emulated_show(const Backend *backend, GString *out);

/* Sets what is known of a machine that `program` emulates. */
void emulated_describe(Machine *machine, const Backend *backend, const char *program);

Machine *emulated_open(Plan *plan, const Backend *backend, Emulator *emulator);

/* Adds the step of `backend check`. False if `machine` is NULL. */
bool emulated_plan_check(Plan *plan, Machine *machine);
