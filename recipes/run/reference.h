/* The outputs that a run's are compared with: the user's, else ONNX Runtime's, else those of a
 * plain build. Only the first two are independent of the compiler, so only they are used unasked
 * where IREE's run-time gives timings. */
#pragma once

#include "recipes/run/call.h"

typedef enum { BY_USER, BY_ONNXRUNTIME, BY_PLAIN_BUILD } ReferenceKind;

/* All of it belongs to the plan. */
struct Reference {
    ReferenceKind kind;
    bool is_demanded;   /* the job fails rather than go unchecked */
    const char *onnx;   /* for ONNX Runtime: the model */
    const char *python; /* and what has it */
    const Tool *runner; /* for IREE */

    /* Of Tensor, once it is computed. With --expect, it has those that were given. */
    GPtrArray *outputs;
};

/* The model that ONNX Runtime would be asked about, on any machine; or NULL. */
const char *reference_onnx_model(Plan *plan, const Run *run);

/* If the run is to be checked, sets its `reference` and adds the steps that compute that. Here or
 * in those steps, one that cannot be had is dropped, and the run's `unchecked` says why. */
bool reference_plan(Plan *plan, Run *run, GError **error);
