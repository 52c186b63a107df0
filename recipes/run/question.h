/* Finding out what a machine's run-time loads, before anything is compiled for it.
 *
 * A run-time that is a file here is read. Any other can only be asked, on the machine. A job that
 * must ask does nothing else at first, and then makes its plan again with the answer.
 *
 * Later jobs rely on that answer, so that they need not wait for the machine before they compile.
 * The run-time may be replaced at any time, so an old answer is never the reason of a refusal. It
 * is asked for again if it would be, or if the machine refuses the module, and it is forgotten if a
 * job fails before the machine could confirm it. */
#pragma once

#include "recipes/run/batch.h"

/* Sets the machine's `runtime` and `runtime_source`, for the plan's `run`. Never connects. */
void question_prepare(Plan *plan, const Backend *backend, Machine *machine);

/* For BackendKind.plan_question's step: keeps the answer, and has the job planned again. */
void question_take_answer(Step *step, const Backend *backend, Versions versions);

/* Adds the clean-up that forgets an old answer. It comes before the batch's other steps. */
void question_plan_doubt(Plan *plan, Batch *batch);

/* Once the batch is executed. If an old answer has proved wrong, has the job planned again, and
 * gives true. */
bool question_begin_again_if_outdated(Step *step, const Batch *batch);

/* For the backend's step, in place of an answer: the machine has no run-time, and nobody has named
 * one. The job begins again, with the player. */
void question_take_absence(Step *step, const Backend *backend);
