/* The one way that a model or a program is run, on every backend.
 *
 *  1. The backend opens a Machine, which says what it can do (machine.h).
 *  2. A sweep becomes child jobs, or on a machine that shares its boot, the runs of one Batch. An
 *     option that needs what the machine cannot do is refused (options.h). What the machine's
 *     run-time loads is found out (question.h).
 *  3. For each run, a compiler is chosen that suits that (build_dir.h), and steps are added that
 *      - compile the model, or take the .vmfb or the program as it is (run.h);
 *      - write a model's inputs (call.h), and compute the outputs to expect (reference.h);
 *      - list its commands and their files, for IREE's tools (module.h), the player (play.h) or
 *        a program (program.h).
 *  4. The machine's own steps execute the batch, and leave an Outcome for each run (batch.h).
 *  5. The last step reads each Outcome, checks the outputs, judges, and publishes (judge.h).
 *
 * If the job fails or is stopped from 4 on, a clean-up does 5 with the Outcomes that there are, so
 * that a run that hung has a result too. A run that was never reached has none, and neither has a
 * mistake in the command or the set-up, which says nothing about a model. */
#pragma once

#include "recipes/run/batch.h"

/* All of it, for the plan's `run`. */
bool pipeline_plan(Plan *plan, const Backend *backend, GError **error);

/* For commands that make their own Batch: 3 for a run whose artifact is planned, then 4 and 5. */
bool pipeline_add(Plan *plan, Batch *batch, Run *run, GError **error);
bool pipeline_finish(Plan *plan, Batch *batch, GError **error);
