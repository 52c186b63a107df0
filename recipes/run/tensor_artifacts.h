/* Tensors among a job's artifacts. */
#pragma once

#include "core/plan/step.h"
#include "targets/tensor/tensor.h"

/* As a .npy if `name` says so, else its bare bytes. Gives the path, which belongs to the plan. */
const char *tensor_artifact_add(Step *step, const Tensor *tensor, const char *name, GError **error);

/* As FOLDER/0.npy, FOLDER/1.npy and so on. */
bool tensor_artifacts_add(Step *step, const GPtrArray *tensors, const char *folder, GError **error);

/* For people, as iree-run-module prints a function's results. */
bool tensor_artifacts_add_text(Step *step, const GPtrArray *tensors, const char *function,
                               const char *name, GError **error);
