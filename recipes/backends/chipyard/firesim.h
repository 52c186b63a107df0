/* FireSim as a machine. It boots one bare-metal program, or Linux with a script of all the runs. */
#pragma once

#include "recipes/backends/chipyard/simulator.h"
#include "recipes/chipyard/firesim/design.h"

/* For `run`, whose workload is made for the job and removed after it. */
Machine *firesim_open(Plan *plan, Chipyard *cy, bool is_bare, GError **error);

/* For `run-workload`: it boots the recipe's standing workload, and takes a batch without runs. */
Machine *firesim_open_staged(Plan *plan, const Design *design, GError **error);

/* Fails as opening it would, but reads no options. */
bool firesim_require(Plan *plan, Chipyard *cy, GError **error);
