#include "fs/fuse/settings.h"

#include "fs/fuse/replies.h"
#include "fs/fuse/writer.h"
#include "fs/tree/writes.h"

static void reply_written(fuse_req_t request, Handle *handle, const GError *error, void *size)
{
    if (error)
        reply_error(request, error);
    else
        fuse_reply_write(request, GPOINTER_TO_SIZE(size));
}

void setting_write(fuse_req_t request, Handle *handle, const char *bytes, size_t size, off_t offset)
{
    Message *input = input_for_path(handle->path);
    message_set_bytes(input, "bytes", bytes, size);
    message_set_int(input, "offset", offset);
    Change change = {
        .request = request,
        .handle = handle,
        .function = work_write_draft,
        .changed = reply_written,
        .data = GSIZE_TO_POINTER(size),
    };
    writer_change(&change, input);
}

static void reply_truncated(fuse_req_t request, Handle *handle, const GError *error, void *unused)
{
    if (error)
        reply_error(request, error);
    else
        reply_known_attributes(request, handle->node);
}

void setting_truncate(fuse_req_t request, Handle *handle, off_t size)
{
    writer_begin_request(request, handle);
    Message *input = input_for_path(handle->path);
    message_set_int(input, "size", size);
    Change change = {
        .request = request,
        .handle = handle,
        .function = work_truncate_draft,
        .changed = reply_truncated,
    };
    writer_change(&change, input);
}
