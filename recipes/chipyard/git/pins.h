/* The commits that a recipe asks for. Checking them reads only refs. */
#pragma once

#include "recipes/chipyard/locks.h"

/* The name of the checkout itself, among those of its submodules. */
#define ROOT_NAME "chipyard"

typedef struct {
    const char *name;
    const char *sha, *branch, *repo; /* each may be NULL */
} Pin;

/* The Pins, which belong to the Chipyard: its own first, and then those of its submodules. */
const GPtrArray *pins_read(Chipyard *cy, GError **error);

/* Where a submodule of that name is, or would be. */
const char *pin_directory(Chipyard *cy, const Pin *pin);

/* Fails with ENOENT if the checkout differs from the pin, and says how. A pinned commit is enough,
 * on any branch or none. */
bool pin_check(Chipyard *cy, const Pin *pin, RepoHead *head, GError **error);

/* Checks every pin, and names the command that mends a difference. With pins_require(), a dry run
 * only warns of one. */
bool pins_check(Chipyard *cy, GError **error);
bool pins_require(Plan *plan, Chipyard *cy, GError **error);
Finding pins_inspect(Chipyard *cy);

/* Takes the locks, and checks the pins again now that they cannot move. */
bool pins_lock_and_check(Step *step, Chipyard *cy, int locks, GError **error);

/* The same for work that does not read the sources. A difference is only a warning, unless the job
 * is a child, whose parent has planned it for the pinned commits. */
bool pins_lock_and_warn(Step *step, Chipyard *cy, int locks, GError **error);
