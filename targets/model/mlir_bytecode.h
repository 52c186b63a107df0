/* MLIR's bytecode. Each dialect encodes its types in a way of its own, so IREE's iree-opt prints it
 * as text, without the weights, and that is read. Encodings change, even that of arith.addf, so
 * each installed IREE is tried in turn. */
#pragma once

#include "targets/model/interface.h"

Interface *mlir_bytecode_read(const Workspace *ws, const char *path, GError **error);

/* The first IREE that reads the file, as --build-dir names it; or NULL. */
char *mlir_bytecode_find_reader(const Workspace *ws, const char *path);
