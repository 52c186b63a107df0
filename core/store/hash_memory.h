/* The file in the cache that lets a process remember the hashes of files. */
#pragma once

#include "core/op/workspace.h"

/* A process that hashes files calls this once, at its start; a job's does so unless it has
 * --no-cache. If the cache cannot be used, every file is read each time. The cache is
 * not touched until a file is hashed, so `ws` must last as long as the process hashes any. */
void hash_memory_open(const Workspace *ws);
