/* Readers of `jobs/<id>/wait`. A blocked one costs a request, not a thread. */
#pragma once

#include "fs/fuse/node.h"

void waits_read(fuse_req_t request, const Spot *spot, size_t size, off_t offset, bool nonblocking);
bool waits_would_block(const Spot *spot);
void waits_poll(const Spot *spot, struct fuse_pollhandle *poller);

/* Answers those whose job has ended: that job's, or with 0 any. */
void waits_wake(Workspace *ws, JobId id);
