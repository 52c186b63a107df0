/* A model's functions and their inputs, read from MLIR or from the declarations in a .vmfb. */
#pragma once

#include "core/base/list.h"

typedef struct {
    char *name;
    List *inputs;     /* made up, as --input takes them */
    guint arguments;  /* not counting fences, which IREE's tools add */
    char *unreadable; /* the first type that no input can be made up for; or NULL */
} Signature;

/* A Signature for each public function, in order. The text need not end with a NUL. */
GPtrArray *signatures_read(const char *text, size_t size);
