/* Readers of `jobs/<id>/wait`. A blocked one costs a request, and no worker.
 *
 * They are grouped by job. A job is checked when it gets a waiter and when it may have ended, one
 * job at a time, and the outcome goes to all of its waiters. */
#pragma once

#include "fs/fuse/handle.h"

void waits_read(fuse_req_t request, const Handle *handle, size_t size, off_t offset,
                bool nonblocking);
void waits_poll(fuse_req_t request, Handle *handle, struct fuse_pollhandle *poller);
void waits_release(Handle *handle);

/* That job may have ended; with UNKNOWN_JOB, any may have. */
void waits_wake(JobId id);
