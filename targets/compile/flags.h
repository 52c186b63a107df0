/* What the compiler's flags bring into a cache key: their text, and the files that they name. The
 * key is made again after the compile, which catches a named file that was really an output. */
#pragma once

#include "core/store/product.h"

/* What else the key must have because of the flags. */
typedef struct {
    bool for_this_cpu;
    bool names_a_triple;
    bool embeds_paths; /* a debug build */
    bool links_with_system;
} FlagEffects;

/* Adds the flags and all that they name, or a doubt. `own` are the flags that ask for declared
 * outputs, all below `directory`. For a step, whose current directory is the root. */
FlagEffects flags_describe(Inputs *inputs, const Workspace *ws, Words flags, Words own,
                           const char *directory);
