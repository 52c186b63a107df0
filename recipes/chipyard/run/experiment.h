/* One simulation, on whichever simulator, and what is made of its log. */
#pragma once

#include "recipes/chipyard/chipyard.h"
#include "recipes/chipyard/run/uartlog.h"
#include "recipes/run/run.h"
#include "targets/model/isa.h"

/* All of it belongs to the plan. */
typedef struct {
    Chipyard *cy;
    const Backend *backend;
    GPtrArray *runs;    /* of Run; none for a workload that was staged before */
    Json *extras;       /* for each run, what its result gets besides the log's findings */
    bool boots_linux;   /* with a command that reports its status */
    bool is_borrowed;   /* the hardware is another than the recipe's */
    int vector_bits;    /* of the hardware; negative if they are not known */
    int needed_bits;    /* by the code that has been checked against those */
    bool traps_vectors; /* nobody gave a length, and the elaborated design has no vectors */
    int64_t max_cycles;
    Json *hardware;
    Uartlog *log;
} Experiment;

typedef enum { PROGRAM_FOREIGN, PROGRAM_BARE_METAL, PROGRAM_LINUX } ProgramKind;

/* Foreign is all but a 64-bit RISC-V executable. Reads only the header. */
ProgramKind program_kind(const char *path);

Experiment *experiment_new(Plan *plan, Chipyard *cy, GError **error);

/* A name that no other job has, in any workspace. */
const char *experiment_name(Plan *plan);

/* Publishes a result for each program in the log, and fails unless all passed or are accepted. */
bool experiment_conclude(Step *step, Experiment *experiment, GError **error);

/* In a clean-up: publishes what there is, and has a timeout's message name the last dispatch. */
void experiment_abandon(Step *step, Experiment *experiment, bool timed_out);
