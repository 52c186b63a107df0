/* What `tune` was asked for: one model with its inputs, on one backend. */
#pragma once

#include "recipes/run/run.h"
#include "recipes/tune/space.h"

#define SPACE_FILE "tuning.yaml"
#define BUILT_IN_SPACE "recipes/tune/space.yaml"

/* All of it belongs to the plan. */
typedef struct {
    Plan *plan;
    const Args *args; /* the `run` of the starting point */
    const Machine *machine;
    const Run *run;           /* as that would plan it; it is never executed */
    const FunctionCall *call; /* NULL in a submission that cannot wait for it */
    Space *space;
} Tuning;

/* For the plan's `tune`, which is no sweep. Fails if the starting point cannot be run and checked.
 */
Tuning *tuning_new(Plan *plan, const Backend *backend, const Machine *machine, GError **error);

/* Whether a run takes the machine minutes or hours, as on an FPGA or a simulator. */
bool tuning_is_dear(const Tuning *tuning);

/* The same model and choices on the emulator. NULL unless the machine is dear, and the emulator may
 * run its code. */
Tuning *tuning_on_emulator(const Tuning *tuning);

/* The same command for another operation, by its name. */
Args *tuning_args_for(const char *operation, const Args *args);
