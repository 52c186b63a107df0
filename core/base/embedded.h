/* Files compiled into the program: those that a meson.build adds to `embedded`. */
#pragma once

#include "core/base/list.h"

typedef struct {
    const char *path; /* in the source tree, or in the build's */
    const char *text;
    size_t size; /* without the NUL that follows */
} Embedded;

extern const Embedded embedded_files[];

/* These give NULL if there is none. */
const Embedded *embedded_file(const char *path);
const char *embedded_text(const char *path);

/* The names in `directory` that end in `suffix`, without it. */
List *embedded_list(const char *directory, const char *suffix);
