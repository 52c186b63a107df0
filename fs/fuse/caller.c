#include "fs/fuse/caller.h"

#include "fs/watch/events.h"
#include "fs/worker/process.h"

pid_t caller_thread(fuse_req_t request)
{
    return fuse_req_ctx(request)->pid;
}

bool caller_is_notifier(fuse_req_t request)
{
    return events_is_notifier(caller_thread(request));
}

bool caller_is_exiting(fuse_req_t request)
{
    return process_is_exiting(caller_thread(request));
}

bool caller_is_interrupted(fuse_req_t request)
{
    return fuse_req_interrupted(request) && process_is_told_to_stop(caller_thread(request));
}

bool caller_may_write(fuse_req_t request, const Pattern *pattern)
{
    return pattern_is_writable(pattern) && fuse_req_ctx(request)->uid == getuid();
}
