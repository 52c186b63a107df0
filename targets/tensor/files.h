/* Tensors in files, and in the text that IREE's tools take. */
#pragma once

#include "targets/tensor/tensor.h"

#define GIT_LFS_POINTER "version https://git-lfs" /* how a file that was not fetched begins */

/* Whether it ends in .npy, .npz or .pb, in any case. */
bool tensor_is_file_name(const char *path);

/* The Tensors of a .npy, a .npz or ONNX's .pb, in the file's order. Its content tells which it is.
 * Errors name the file. */
GPtrArray *tensors_read(const char *path, GError **error);

/* Likewise, but without their `bytes`. That is quick, whatever the file's size. */
GPtrArray *tensors_read_types(const char *path, GError **error);

Tensor *tensor_from_npy(GBytes *npy, GError **error);

/* Creates a .npy. A type that NumPy lacks is written as f32, which holds each of its values. */
bool tensor_write_npy(const Tensor *tensor, const char *path, GError **error);

/* From `2x2xf32=1,2,3,4`, `2x2xf32=[1 2][3 4]`, `2x2xf32=1` (all ones), `2x2xf32` (all zeros) or
 * `2x2xf32=@FILE` (raw bytes), with the meaning that IREE's tools give them. Fails with ENOTSUP if
 * the text does not begin with a type that is known here. */
Tensor *tensor_from_text(const char *text, GError **error);

/* Likewise, and with the same errors, but without its `bytes`. That is quick, whatever its size. */
Tensor *tensor_without_values_from_text(const char *text, GError **error);

/* Only the type of such a text; false if it has none that is known here. */
bool tensor_type_from_text(const char *text, TensorType *type);

/* Appends a tensor as iree-run-module prints it, `2x2xf32=[1 2][3 4]`, with `...` in place of all
 * that follows the first `most_values`. Floats have six digits. */
void tensor_append_text(GString *out, const Tensor *tensor, int64_t most_values);
