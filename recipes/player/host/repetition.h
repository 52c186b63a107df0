/* Whether a second call would do what the first did, as far as globals decide that. */
#pragma once

#include "recipes/player/host/host.h"

/* Begins the next call. */
void globals_mark(Host *host);

/* Whether that call has changed a global whose earlier value it had read. */
bool globals_have_moved(const Host *host);

typedef struct {
    GPtrArray *tasks;
    GArray *outputs;
} Effects;

/* Whether the two calls are the same, but for the blocks that the second has made for itself. */
bool effects_repeat(Host *host, Effects first, Effects second);
