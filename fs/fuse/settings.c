/* A write to a setting sends the whole draft to a worker, which stores it. */
#include "fs/fuse/writer.h"

#include "fs/tree/writes.h"

static void reply_written(fuse_req_t request, Handle *handle, const GError *error, void *size)
{
    if (error)
        fuse_reply_err(request, error_to_errno(error));
    else
        fuse_reply_write(request, GPOINTER_TO_SIZE(size));
}

void setting_write(fuse_req_t request, Handle *handle, const char *bytes, size_t size, off_t offset)
{
    Message *input = input_for_path(handle->path);
    message_set_bytes(input, "bytes", bytes, size);
    message_set_int(input, "offset", offset);
    writer_change(&(Change){.request = request,
                            .handle = handle,
                            .function = work_write_draft,
                            .changed = reply_written,
                            .data = GSIZE_TO_POINTER(size)},
                  input);
}

static void reply_truncated(fuse_req_t request, Handle *handle, const GError *error, void *unused)
{
    struct stat info = node_attributes(handle->node);
    if (error)
        fuse_reply_err(request, error_to_errno(error));
    else
        fuse_reply_attr(request, &info, 0);
}

void setting_truncate(fuse_req_t request, Handle *handle, off_t size)
{
    writer_note(request, handle);
    Message *input = input_for_path(handle->path);
    message_set_int(input, "size", size);
    writer_change(&(Change){.request = request,
                            .handle = handle,
                            .function = work_truncate_draft,
                            .changed = reply_truncated},
                  input);
}
