/* A run on the FPGA, from `infrasetup` to its results. */
#pragma once

#include "recipes/chipyard/run/experiment.h"

#define FPGA_DEVICE "firesim-fpga"

typedef struct Simulation Simulation;

/* Checks all that the workload of that name will need, and adds no step. */
Simulation *simulation_prepare(Plan *plan, Experiment *experiment, const char *workload,
                               GError **error);

void simulation_plan(Plan *plan, Simulation *simulation);
