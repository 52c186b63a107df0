/* What kind of file a model is, from its name and its first bytes. This catches the usual mistakes
 * before a tool gives a worse message. */
#pragma once

#include "core/base/base.h"

typedef enum { FORMAT_ONNX, FORMAT_MLIR, FORMAT_MLIR_BYTECODE, FORMAT_MODULE } ModelFormat;

/* Whether its name is that of another framework's model, or of a file of weights. */
bool format_is_foreign_name(const char *path);

/* Fails for such a file, with how to convert it. */
bool format_check_not_foreign(const char *path, GError **error);

/* Fails for that, and for any other file that cannot be a model. Text is taken for MLIR. */
bool format_find(const char *path, ModelFormat *format, GError **error);
