/* The other files that a model's source names: an ONNX file's weights, or the objects of MLIR. They
 * are found by a quick scan, without parsing, which may find too many; weights.h has the exact
 * ones. What the scan cannot tell makes a doubt in a key. */
#pragma once

#include "core/op/workspace.h"
#include "core/store/inputs.h"

/* Their names, as the source spells them. */
List *model_side_files(const Workspace *ws, const char *path, bool is_onnx, GError **error);

/* Their paths, which need not exist. There are none if the source cannot be read. */
List *model_side_paths(const Workspace *ws, const char *path, bool is_onnx);

/* Fails if one of these names, taken from `directory`, is a device, a FIFO or a socket. */
bool model_check_side_files(const List *names, const char *directory, GError **error);

/* Likewise for the weights of an ONNX model. */
bool model_check_weights(const Workspace *ws, const char *path, GError **error);

/* Adds them to a key. Gives whether the MLIR itself asks for the system's linker. */
bool model_describe_side_files(Inputs *inputs, const Workspace *ws, const char *path, bool is_onnx);
