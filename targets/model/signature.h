/* A model's functions and their inputs, read from MLIR or from the declarations in a .vmfb. */
#pragma once

#include "core/base/list.h"

typedef struct {
    char *name;
    List *inputs;     /* as --input takes them */
    guint arguments;  /* but for fences, which IREE's tools add */
    char *unreadable; /* the first type that no input can be made up for; or NULL */
} Signature;

/* Of Signature: the public functions, in order. */
GPtrArray *signatures_read(const char *text, size_t size);
