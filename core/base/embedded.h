/* Text files compiled into the program: those that a meson.build adds to `embedded`. */
#pragma once

#include "core/base/list.h"

typedef struct {
    const char *path; /* in the source tree */
    const char *text;
} Embedded;

extern const Embedded embedded_files[];

const char *embedded_text(const char *path); /* NULL if there is none */

/* The names in `directory` that end in `suffix`, without it. */
List *embedded_list(const char *directory, const char *suffix);
