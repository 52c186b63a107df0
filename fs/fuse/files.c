/* Opening files, and passing each request on an open file to the code for its kind. */
#include "fs/fuse/caller.h"
#include "fs/fuse/locks.h"
#include "fs/fuse/real_files.h"
#include "fs/fuse/replies.h"
#include "fs/fuse/requests.h"
#include "fs/fuse/settings.h"
#include "fs/fuse/triggers.h"
#include "fs/fuse/waits.h"
#include "fs/fuse/writer.h"
#include "fs/tree/reads.h"

#include <poll.h>

static bool is_for_writing(const struct fuse_file_info *file)
{
    return (file->flags & O_ACCMODE) != O_RDONLY;
}

/* A setting that is opened for writing is a generated file too: its draft starts as its content. */
static void open_generated(const Pending *pending, Message *output)
{
    Handle *handle = handle_new(pending->node);
    handle->content = message_bytes(output, "content");
    node_update(pending->node, output);
    pending->node->is_fresh = !is_for_writing(&pending->file);
    if (is_for_writing(&pending->file)) {
        writer_open(pending->request, handle);
        handle->draft = draft_new(handle->content, pending->file.flags & O_TRUNC);
    }
    handle_reply_open(pending->request, pending->file, handle);
}

/* For a real file, a job's `wait`, and a trigger that is opened for writing. */
static void open_other(const Pending *pending, Message *output)
{
    Handle *handle = handle_new(pending->node);
    handle->job = message_int(output, "job");
    handle->submitted = g_strdup(message_text(output, "submitted"));
    if (is_for_writing(&pending->file)) {
        writer_open(pending->request, handle);
        handle->ids = g_string_new(NULL);
    }
    handle_reply_open(pending->request, pending->file, handle);
}

void on_open(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *file)
{
    Node *node = node_of(id);
    if (caller_is_notifier(request)) {
        handle_reply_open(request, *file, NULL);
        return;
    }
    if (is_for_writing(file) && !caller_may_write(request, node->pattern)) {
        fuse_reply_err(request, EACCES);
        return;
    }
    const View *view = &node->pattern->view;
    bool is_generated = view->control ? !is_for_writing(file) : view->show != NULL;
    Pending pending = {
        .request = request,
        .function = is_generated ? work_read_generated : work_lookup,
        .reply = is_generated ? open_generated : open_other,
        .node = node,
        .file = *file,
    };
    pending_start(&pending, input_for_path(node->path));
}

void on_read(fuse_req_t request, fuse_ino_t id, size_t size, off_t offset,
             struct fuse_file_info *file)
{
    Handle *handle = handle_of(file);
    if (handle->ids)
        trigger_read_id(request, handle, size);
    else if (handle->draft)
        reply_part(request, handle->draft->text->str, handle->draft->text->len, size, offset);
    else if (handle->content)
        handle_reply_content(request, handle, size, offset);
    else if (handle->pattern->view.file)
        real_file_read(request, handle, size, offset);
    else
        waits_read(request, handle, size, offset, file->flags & O_NONBLOCK);
}

void on_poll(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *file,
             struct fuse_pollhandle *poller)
{
    Handle *handle = handle_of(file);
    if (handle->pattern->view.flags & VIEW_WAITS) {
        waits_poll(request, handle, poller);
        return;
    }
    if (poller)
        fuse_pollhandle_destroy(poller);
    fuse_reply_poll(request, POLLIN | POLLOUT);
}

void on_write(fuse_req_t request, fuse_ino_t id, const char *bytes, size_t size, off_t offset,
              struct fuse_file_info *file)
{
    Handle *handle = handle_of(file);
    writer_begin_request(request, handle);
    off_t position = file->flags & O_APPEND ? SETTING_LIMIT : offset;
    if (handle->draft)
        setting_write(request, handle, bytes, size, position);
    else
        trigger_write(request, handle, bytes, size);
}

void on_flush(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *file)
{
    writer_close(request, handle_of(file));
}

void on_release(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *file)
{
    node_of(id)->is_fresh = false;
    Handle *handle = handle_of(file);
    if (handle) {
        locks_release(handle);
        waits_release(handle);
        writer_release(handle);
    }
    fuse_reply_err(request, 0);
}
