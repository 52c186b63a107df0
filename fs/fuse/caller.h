/* Who has made a FUSE request. */
#pragma once

#include "fs/tree/pattern.h"

#include <fuse_lowlevel.h>

/* 0 for a thread in another pid namespace, and for any release. */
pid_t caller_thread(fuse_req_t request);

bool caller_is_notifier(fuse_req_t request);
bool caller_is_exiting(fuse_req_t request);

/* Whether it has a signal that should end the request. */
bool caller_is_interrupted(fuse_req_t request);

/* A line can start programs, so only the mount's owner may write. */
bool caller_may_write(fuse_req_t request, const Pattern *pattern);
