/* A task is done when it has passed each gate in turn. */
#pragma once

#include "targets/merlin/targetgen/execution.h"

/* Takes the tasks as far as they can go, in memory. */
bool gates_advance(Execution *execution, GError **error);
