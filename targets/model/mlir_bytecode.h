/* MLIR's bytecode. Each dialect encodes its types in a way of its own, so IREE's iree-opt prints it
 * as text, without the weights, and that is read. */
#pragma once

#include "targets/model/interface.h"

/* `build_dir` is that of the compiler, or NULL. */
Interface *mlir_bytecode_read(const Workspace *ws, const char *path, const char *build_dir,
                              GError **error);
