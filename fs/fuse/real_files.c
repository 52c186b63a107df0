#include "fs/fuse/real_files.h"

#include "fs/fuse/caller.h"
#include "fs/fuse/replies.h"
#include "fs/tree/reads.h"

static void leave_real_file(Handle *handle)
{
    g_clear_pointer(&handle->real_path, g_free);
    g_clear_pointer(&handle->identity, g_free);
    handle->reader = 0;
}

static void reply_read(const Pending *pending, Message *output)
{
    Handle *handle = pending->data;
    g_autoptr(GBytes) content = message_bytes(output, "content");
    size_t size = g_bytes_get_size(content);
    if (size) {
        leave_real_file(handle);
        handle->real_path = g_strdup(message_text(output, "real path"));
        handle->identity = g_strdup(message_text(output, "identity"));
        handle->real_size = message_int(output, "size");
        handle->reader = caller_thread(pending->request);
    }
    fuse_reply_buf(pending->request, g_bytes_get_data(content, NULL), size);
}

/* When the file has gone, a reader that has all of it gets the end, and any other an error. */
static void refuse_read(const Pending *pending, Message *output, const GError *error)
{
    const Handle *handle = pending->data;
    bool has_gone = error->code == ENOENT || error->code == ESTALE;
    bool has_read_all = handle->identity && pending->offset >= handle->real_size;
    if (has_gone && has_read_all)
        fuse_reply_buf(pending->request, NULL, 0);
    else
        reply_error(pending->request, error);
}

void real_file_read(fuse_req_t request, Handle *handle, size_t size, off_t offset)
{
    if (!offset)
        leave_real_file(handle);
    Message *input = input_for_path(handle->path);
    message_set_text(input, "real path", handle->real_path);
    message_set_text(input, "identity", handle->identity);
    message_set_int(input, "size", (int64_t)size);
    message_set_int(input, "offset", offset);
    Pending pending = {
        .request = request,
        .function = work_read_real,
        .reply = reply_read,
        .refuse = refuse_read,
        .offset = offset,
        .data = handle,
    };
    pending_start(&pending, input);
}

bool real_file_was_replaced_for(const Node *node, pid_t reader, const char *identity)
{
    if (!reader)
        return false;
    for (const GList *link = node->handles.head; link; link = link->next) {
        Handle *handle = link->data;
        if (handle->reader == reader && !streq(handle->identity, identity)) {
            handle->reader = 0;
            return true;
        }
    }
    return false;
}
