#include "fs/fuse/handle.h"

#include "fs/fuse/replies.h"

Handle *handle_new(Node *node)
{
    Handle *handle = g_new(Handle, 1);
    *handle = (Handle){
        .path = g_strdup(node->path),
        .pattern = node->pattern,
        .node = node,
        .link.data = handle,
    };
    g_queue_push_tail_link(&node->handles, &handle->link);
    return handle;
}

Handle *handle_of(const struct fuse_file_info *file)
{
    return GSIZE_TO_POINTER(file->fh);
}

void handle_leave_node(Handle *handle)
{
    if (handle->node)
        g_queue_unlink(&handle->node->handles, &handle->link);
    handle->node = NULL;
}

void handle_free(Handle *handle)
{
    handle_leave_node(handle);
    g_clear_pointer(&handle->draft, draft_free);
    if (handle->ids)
        g_string_free(handle->ids, TRUE);
    lines_clear(&handle->lines);
    g_free(handle->directory);
    g_free(handle->submitted);
    g_free(handle->identity);
    g_free(handle->real_path);
    g_bytes_unref(handle->content);
    g_free(handle->path);
    g_free(handle);
}

void handle_reply_open(fuse_req_t request, struct fuse_file_info file, Handle *handle)
{
    file.fh = GPOINTER_TO_SIZE(handle);
    file.direct_io = true;
    bool is_writing = handle && (handle->ids || handle->draft);
    file.noflush = !is_writing;
    if (fuse_reply_open(request, &file) != 0 && handle)
        handle_free(handle);
}

void handle_reply_content(fuse_req_t request, const Handle *handle, size_t size, off_t offset)
{
    size_t length = 0;
    const char *bytes = g_bytes_get_data(handle->content, &length);
    reply_part(request, bytes, length, size, offset);
}

bool handle_is_changing(const Node *node)
{
    for (const GList *link = node->handles.head; link; link = link->next)
        if (((const Handle *)link->data)->change)
            return true;
    return false;
}
