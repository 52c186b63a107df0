/* A compiled module: a FlatBuffer with its size before it and its large data after it, all of which
 * may be inside a zip file. The weights are never touched, so this is quick for any size. */
#pragma once

#include "targets/model/interface.h"

/* Whether the first bytes of a file are those of a module. */
bool vmfb_begins(const char *bytes, size_t size);

/* `path` is only for messages. */
Interface *vmfb_read(const char *path, const char *bytes, size_t size, GError **error);

/* Not known if the file is no module. */
Versions vmfb_versions(const char *path);
