/* What goes into a workload: a bare-metal program, or files for Linux and a script that runs them.
 */
#pragma once

#include "core/store/privacy.h"
#include "recipes/chipyard/firesim/design.h"
#include "recipes/run/command.h"

#define GUEST_HOME "/opt/merlin"
#define GUEST_SCRIPT GUEST_HOME "/run.sh"

/* The abilities of Linux on FireSim. */
#define GUEST_CAN (CAN_RUN_LINUX | CAN_TIME | HAS_CONSOLE | SHARES_BOOT)

/* It belongs to the plan. */
typedef struct {
    const Design *design;
    const char *workload;
    const char *home; /* GUEST_HOME in the overlay */
    GString *script;
    guint run_count; /* in that */
    List *tools;     /* the names of those that the overlay has */
    Json *inputs;    /* the `there` of each that it has, by its path here */
    Readers readers; /* nobody for `run`, whose workload lasts only as long as its job */
} Guest;

Guest *guest_new(Plan *plan, const Design *design, const char *workload);

/* What the recipe has Linux run once it has booted. */
const char *guest_command(const Design *design);

/* For a bare-metal ELF. */
bool guest_make_bare(const Guest *guest, const char *program, GError **error);

/* Copies the files of the run's commands into the overlay, and adds the commands to the script. */
bool guest_add(Plan *plan, Guest *guest, const Run *run, const char *variant, GError **error);

/* Adds the script, if it has any run, and makes the image. */
bool guest_make_linux(Step *step, Guest *guest, const char *command, GError **error);
