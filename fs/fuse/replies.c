#include "fs/fuse/replies.h"

void reply_error(fuse_req_t request, const GError *error)
{
    fuse_reply_err(request, error ? error_to_errno(error) : 0);
}

void reply_known_attributes(fuse_req_t request, const Node *node)
{
    struct stat info = node_attributes(node);
    fuse_reply_attr(request, &info, 0);
}

void reply_part(fuse_req_t request, const char *bytes, size_t length, size_t size, off_t offset)
{
    size_t start = MIN((size_t)offset, length);
    fuse_reply_buf(request, length ? bytes + start : NULL, MIN(size, length - start));
}
