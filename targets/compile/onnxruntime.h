/* The outputs that ONNX Runtime gives for a model. It shares no code with IREE. */
#pragma once

#include "core/plan/step.h"

/* The Python of an installed release that has it, whichever compiler a run uses. It belongs to the
 * plan. Fails with ENOENT and the remedy. This is quick. */
const char *onnxruntime_find(Plan *plan, GError **error);

typedef struct {
    const char *python;
    const char *model;
    Words inputs;          /* a .npy for each, in the model's order */
    const char *directory; /* of the job's own, and empty */
    const char *folder;    /* among the job's artifacts, which gets 0.npy, 1.npy and so on */
} OnnxCall;

/* For a STEP_PREPARES step. Gives a Tensor for each output, from the cache if it can. Fails with
 * ENOTSUP if ONNX Runtime refuses the model, with EDOM if it refuses the inputs, and otherwise
 * only if the job must fail. */
GPtrArray *onnxruntime_call(Step *step, const OnnxCall *call, GError **error);
