/* The runs that a machine executes in one job. For each run in turn, the backend puts the files of
 * its commands on the machine, executes the commands until one fails, and adds an Outcome.
 *
 * A run that fails is an Outcome, and no failure of the backend's step. That step fails only for a
 * fault of the machine, a cancel or a timeout; what Outcomes there are by the end of its clean-up
 * are published all the same. */
#pragma once

#include "recipes/run/command.h"
#include "recipes/run/output/outcome.h"

/* All of it belongs to the plan. */
struct Batch {
    const Backend *backend;
    Machine *machine;
    GPtrArray *runs;     /* none for a workload that was staged before */
    GPtrArray *outcomes; /* in the order of the runs; a machine that stops early leaves fewer */
    guint judged;        /* of those */
};

Batch *batch_new(Plan *plan, const Backend *backend, Machine *machine);

/* For the backend, once it knows the machine and before it executes anything. Refuses code and
 * CPUs that the machine lacks, packs for the player, and records the tools and the files that the
 * runs read. */
bool batch_check(Step *step, Batch *batch, GError **error);

/* The command that a dry run shows for a run. */
List *batch_preview(Plan *plan, Run *run, GError **error);
