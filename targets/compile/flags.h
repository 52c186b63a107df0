/* What the compiler's flags bring into a cache key besides their own text. */
#pragma once

#include "core/store/product.h"

typedef struct {
    bool for_this_cpu;
    bool embeds_paths; /* a debug build */
    bool links_with_system;
} FlagEffects;

/* Adds the flags and all that they name, or a doubt. `own` are flags whose outputs are declared,
 * all below `directory`. For a step, whose directory is the root. */
FlagEffects flags_describe(Inputs *inputs, const Workspace *ws, Words flags, Words own,
                           const char *directory);

/* Without those that may write a file or run something. Also for a step. */
List *flags_that_only_read(const Workspace *ws, Words flags);
