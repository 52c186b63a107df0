/* The Interface of MLIR's text, from one pass over its tokens. That checks little: what the text
 * means is for the compiler to say. */
#pragma once

#include "targets/model/interface.h"

/* The text need not end with a NUL. `path` is only for messages. */
Interface *mlir_read(const char *path, const char *text, size_t size, GError **error);

/* Whether that reads no more than `limit` bytes. It leaves out the resources at the end of a file,
 * in which importers put the weights. */
bool mlir_is_short(const char *text, size_t size, size_t limit);
