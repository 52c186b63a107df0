/* The requests on a trigger. A write hands its lines to a worker one by one, and stops at the first
 * refusal. The ids of the new jobs can be read back through the same handle. */
#pragma once

#include "fs/fuse/handle.h"

void trigger_write(fuse_req_t request, Handle *handle, const char *bytes, size_t size);
void trigger_read_id(fuse_req_t request, Handle *handle, size_t size);
void trigger_touch(fuse_req_t request, Node *node);
