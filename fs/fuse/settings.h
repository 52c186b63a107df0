/* The requests that change a setting. Each sends the whole draft to a worker, which stores it. */
#pragma once

#include "fs/fuse/handle.h"

void setting_write(fuse_req_t request, Handle *handle, const char *bytes, size_t size,
                   off_t offset);
void setting_truncate(fuse_req_t request, Handle *handle, off_t size);
