/* What an emulator is asked before a model is played elsewhere: the instructions to expect of a
 * simulation, the hashes for --locate, and the inputs for --only-dispatch. */
#pragma once

#include "recipes/run/run.h"

/* Adds the step, if the run needs any of them. */
void rehearsals_plan(Plan *plan, Run *run);
