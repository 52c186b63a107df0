/* The hardware that a simulation on the FPGA runs: the bitstream of an entry of FireSim's hwdb. */
#pragma once

#include "recipes/chipyard/firesim/design.h"
#include "recipes/results/result.h"

typedef struct {
    const Design *design;
    const char *name;  /* of the entry */
    const Json *entry; /* NULL only in a dry run */
    bool was_named;    /* by the user, who then means that very bitstream */
} Fpga;

/* Describes it for results, and fails if it is stale. FireSim builds the driver from the checkout
 * as it is now, and the timings of old hardware would pass for those of the new. */
bool fpga_examine(Step *step, const Fpga *fpga, Hardware *hardware, GError **error);
