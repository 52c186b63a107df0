/* The commits that a recipe asks for. Checking them reads only refs. */
#pragma once

#include "recipes/chipyard/chipyard.h"

#define TOP "chipyard" /* the name of the checkout itself, among those of its submodules */

typedef struct {
    const char *name;
    const char *sha, *branch, *repo; /* each may be NULL */
} Pin;

/* Of Pin: Chipyard's own, then the submodules'. It belongs to the Chipyard. */
const GPtrArray *pins_read(Chipyard *cy, GError **error);

/* Where a submodule of that name is, or would be. */
const char *pin_directory(Chipyard *cy, const Pin *pin);

/* Fails with ENOENT, and the difference. A pinned commit is enough, on any branch or none. */
bool pin_check(Chipyard *cy, const Pin *pin, RepoHead *head, GError **error);

/* All of them, with the way out. */
bool pins_check(Chipyard *cy, GError **error);
bool pins_require(Plan *plan, Chipyard *cy, GError **error);
Finding pins_inspect(Chipyard *cy);

/* Takes the locks, and checks the pins again now that they cannot move. */
bool pins_enter(Step *step, Chipyard *cy, int locks, GError **error);

/* For work that does not read the sources: other pins stop only a link of a chain. */
bool pins_enter_lightly(Step *step, Chipyard *cy, int locks, GError **error);
