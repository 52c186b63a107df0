/* A user's file, read in place. Saving over a file first cuts it short, and reading a plain mapping
 * beyond the cut would end the process with SIGBUS. Here it gives zeros. For one thread. */
#pragma once

#include "core/base/base.h"

#include <signal.h>

typedef struct Mapping {
    const char *bytes; /* never NULL */
    size_t size;

    char *path;
    GMappedFile *file;
    volatile sig_atomic_t was_cut;
    struct Mapping *next;
} Mapping;

Mapping *mapping_open(const char *path, GError **error);
void mapping_close(Mapping *mapping);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Mapping, mapping_close)

/* Fails if any such zeros were read. */
bool mapping_check(const Mapping *mapping, GError **error);
