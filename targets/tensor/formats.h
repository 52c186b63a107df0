/* The readers of each kind of file, behind files.h. Their errors say "it" for the file. */
#pragma once

#include "targets/tensor/tensor.h"

#define NPY_MAGIC "\x93NUMPY"

/* Each adds what the file holds to `tensors`. */
bool npy_read(GBytes *file, bool wants_values, GPtrArray *tensors, GError **error);
bool npz_read(GBytes *file, bool wants_values, GPtrArray *tensors, GError **error);
bool onnx_tensor_read(GBytes *file, bool wants_values, GPtrArray *tensors, GError **error);

bool bytes_begin_with(GBytes *bytes, const char *start);

/* The content of a regular file. Errors name it. Values come from a copy, since the user may write
 * the file again while a job still needs them. */
GBytes *tensor_file_map(const char *path, bool wants_values, GError **error);
