/* A file of parameters: weights by name, in a .irpa, .safetensors or .gguf. */
#pragma once

#include "core/base/base.h"

/* A table from each name to its GBytes, which are mapped from the file. A parameter that repeats
 * one value is written out. A damaged file gives EINVAL. */
GHashTable *parameter_file_read(const char *path, GError **error);
