/* The Interface of an ONNX model. The bytes of its weights are never touched, so this is quick for
 * a mapped file of any size. */
#pragma once

#include "targets/model/interface.h"

/* `path` is only for messages. */
Interface *onnx_read(const char *path, const char *bytes, size_t size, GError **error);
