/* What a backend gives the pipeline for one job: a machine, real, emulated or simulated, that says
 * what it can do and executes a batch. */
#pragma once

#include "recipes/player/emulation/emulator.h"
#include "recipes/results/result.h"
#include "targets/iree/compatibility.h"
#include "targets/iree/tool.h"
#include "targets/model/isa.h"

typedef struct Batch Batch;
typedef struct Machine Machine;
typedef struct Run Run;

#define CHIPYARD_MEMORY "256M" /* of its designs, unless they ask for another size */

enum {
    CAN_RUN_LINUX = 1 << 0, /* so IREE's tools run, and a program gets arguments and files */
    CAN_TIME = 1 << 1,      /* its timings mean something; without that, outputs are checked */
    CAN_PIN = 1 << 2,       /* to CPUs whose number it knows */
    CAN_TRACE = 1 << 3,     /* Tracy can connect to a process while it runs */
    HAS_CONSOLE = 1 << 4,   /* all that comes back is a slow console, which others print on too */
    SHARES_BOOT = 1 << 5,   /* starting takes long, so the runs of a sweep go into one batch */
    USES_PLAYER = 1 << 6,   /* for models, instead of IREE's run-time; bare metal has no choice */
};

/* What is known of the modules that a compiler writes or a run-time loads. */
typedef struct {
    Versions versions;
    const char *release; /* that its package or its sources state; or NULL */
    bool is_inferred;    /* from texts in the program, which later releases may have too */
} ToolVersions;

/* Where that comes from, for a machine's run-time; see question.h. */
typedef enum {
    RUNTIME_READ,        /* from its file here, if anything is known */
    RUNTIME_OF_COMPILER, /* it has no run-time of its own, and takes that of any build */
    RUNTIME_TO_ASK,
    RUNTIME_ANSWERED,   /* to this job */
    RUNTIME_REMEMBERED, /* from an earlier one */
} RuntimeSource;

/* The plan owns it. A backend puts it first in a struct of its own. */
struct Machine {
    const char *name; /* for messages */
    unsigned can;
    Words wrapper; /* goes before every command; or NULL */

    /* What is known of it. The backend may learn that only when it executes the batch. */
    bool knows_isa;
    Isa isa;
    int cpus; /* 0 if unknown */
    Hardware *hardware;
    double load; /* NAN if unknown */
    ToolVersions runtime;
    RuntimeSource runtime_source;

    /* For the player. */
    Packing packing;         /* as far as it depends on the machine */
    const char *more_memory; /* how to say that it has more; or NULL */
    Emulator *emulator;      /* that it is; or NULL */
    bool may_have_accelerator;

    /* Adds the steps that execute the batch; see batch.h. */
    bool (*plan)(Plan *plan, Machine *machine, Batch *batch, GError **error);

    /* One of IREE's run-time tools for it, which the plan owns. Needed with CAN_RUN_LINUX.
     * `run` may be NULL, except with RUNTIME_OF_COMPILER. */
    const Tool *(*find_tool)(Plan *plan, Machine *machine, const Run *run, const char *name,
                             GError **error);

    /* Refuses code that it cannot run, where comparing with `isa` is not enough; or NULL. */
    bool (*check_code)(Machine *machine, const char *what, Isa needs, GError **error);
};

/* Sets the name and the abilities, and marks all else as unknown. */
void machine_init(Plan *plan, Machine *machine, const char *name, unsigned can);

/* Fails with ENOEXEC unless the machine can run `what`, which `needs` that. */
bool machine_check_code(Machine *machine, const char *what, Isa needs, GError **error);
