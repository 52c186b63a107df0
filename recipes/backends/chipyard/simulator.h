/* What the machines of a Chipyard recipe share: VCS, Verilator and FireSim. */
#pragma once

#include "recipes/chipyard/vectors.h"
#include "recipes/run/console.h"

/* The plan owns it. Each kind puts it first in a struct of its own. */
typedef struct {
    Machine machine;
    Chipyard *cy;
    Vectors *vectors;      /* set by the kind */
    int64_t max_cycles;    /* 0 for no limit */
    const char *hw_config; /* the entry of the hwdb that the user named; or NULL */
    const char *job_name;  /* which no other job has, in any workspace */
    Uartlog *log;
    Batch *batch; /* once its steps are planned */
} Simulator;

extern const Option simulator_options[];

/* `args` has those options, or is NULL. */
bool simulator_init(Plan *plan, Simulator *simulator, Chipyard *cy, unsigned can, const Args *args,
                    GError **error);

/* Once its `vectors` are known: gives the machine those, and its memory as memory.h finds it. */
bool simulator_learn(Simulator *simulator, uint64_t elaborated_memory, const char *usual_memory,
                     GError **error);
