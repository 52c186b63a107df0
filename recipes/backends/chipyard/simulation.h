/* One simulation on the FPGA, through FireSim's manager: from `infrasetup` to the Outcomes. */
#pragma once

#include "recipes/backends/chipyard/simulator.h"
#include "recipes/chipyard/firesim/design.h"

#define FPGA_DEVICE "firesim-fpga"

typedef struct Simulation Simulation;

/* Checks all that the workload of that name will need, and sets the simulator's `vectors`. */
Simulation *simulation_new(Plan *plan, Simulator *simulator, const Design *design,
                           const char *workload, GError **error);

void simulation_plan(Plan *plan, Simulation *simulation);
