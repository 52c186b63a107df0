/* Opening and reading files, and passing each kind's requests on. */
#include "fs/fuse/locks.h"
#include "fs/fuse/requests.h"
#include "fs/fuse/waits.h"
#include "fs/fuse/writer.h"
#include "fs/watch/events.h"

#include <poll.h>

static bool writes(const struct fuse_file_info *file)
{
    return (file->flags & O_ACCMODE) != O_RDONLY;
}

static void open_generated(const Pending *pending, Message *output)
{
    Handle *handle = handle_new(pending->node);
    handle->content = message_bytes(output, "content");
    node_note(pending->node, output);
    pending->node->just_read = !writes(&pending->file);
    if (writes(&pending->file)) {
        writer_begin(pending->request, handle);
        handle->draft = draft_new(handle->content, pending->file.flags & O_TRUNC);
    }
    handle_reply_open(pending->request, pending->file, handle);
}

static void open_other(const Pending *pending, Message *output)
{
    Handle *handle = handle_new(pending->node);
    handle->job = message_int(output, "job");
    handle->submitted = g_strdup(message_text(output, "submitted"));
    if (writes(&pending->file)) {
        writer_begin(pending->request, handle);
        handle->ids = g_string_new(NULL);
    }
    handle_reply_open(pending->request, pending->file, handle);
}

void on_open(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *file)
{
    Node *node = node_of(id);
    const View *view = &node->pattern->view;
    bool generated = view->control ? !writes(file) : view->show != NULL;
    if (events_is_notifier(fuse_req_ctx(request)->pid))
        handle_reply_open(request, *file, NULL);
    else if (writes(file) && !request_may_write(request, node))
        fuse_reply_err(request, EACCES);
    else
        pending_start(&(Pending){.request = request,
                                 .function = generated ? work_read_generated : work_lookup,
                                 .reply = generated ? open_generated : open_other,
                                 .node = node,
                                 .file = *file},
                      input_for_path(node->path));
}

static void reply_real(const Pending *pending, Message *output)
{
    Handle *handle = pending->data;
    g_autoptr(GBytes) content = message_bytes(output, "content");
    size_t size = g_bytes_get_size(content);
    if (size) {
        g_free(handle->real_path);
        g_free(handle->identity);
        handle->real_path = g_strdup(message_text(output, "real path"));
        handle->identity = g_strdup(message_text(output, "identity"));
        handle->real_size = message_int(output, "size");
        handle->follower = fuse_req_ctx(pending->request)->pid;
    }
    fuse_reply_buf(pending->request, g_bytes_get_data(content, NULL), size);
}

/* Of a file that has gone, only one who has read all that it had is told that this is its end. */
static void refuse_real(const Pending *pending, Message *output, const GError *error)
{
    const Handle *handle = pending->data;
    bool has_gone = error->code == ENOENT || error->code == ESTALE;
    if (has_gone && handle->identity && pending->offset >= handle->real_size)
        fuse_reply_buf(pending->request, NULL, 0);
    else
        fuse_reply_err(pending->request, error_to_errno(error));
}

/* Reading from the start finds the file again, which takes `tail -f` on to one that replaced it. */
static void read_real(fuse_req_t request, Handle *handle, size_t size, off_t offset)
{
    if (!offset) {
        g_clear_pointer(&handle->real_path, g_free);
        g_clear_pointer(&handle->identity, g_free);
        handle->follower = 0;
    }
    Message *input = input_for_path(handle->path);
    message_set_text(input, "real path", handle->real_path);
    message_set_text(input, "identity", handle->identity);
    message_set_int(input, "size", (int64_t)size);
    message_set_int(input, "offset", offset);
    pending_start(&(Pending){.request = request,
                             .function = work_read_real,
                             .reply = reply_real,
                             .refuse = refuse_real,
                             .offset = offset,
                             .data = handle},
                  input);
}

/* One at a time: bash's `read` drops whatever follows the first line. */
static void read_id(fuse_req_t request, GString *ids, size_t size)
{
    size_t length = MIN(size, MIN(ids->len, strcspn(ids->str, "\n") + 1));
    fuse_reply_buf(request, ids->str, length);
    g_string_erase(ids, 0, (gssize)length);
}

void on_read(fuse_req_t request, fuse_ino_t id, size_t size, off_t offset,
             struct fuse_file_info *file)
{
    Handle *handle = handle_of(file);
    if (handle->ids)
        read_id(request, handle->ids, size);
    else if (handle->draft)
        reply_part(request, handle->draft->text->str, handle->draft->text->len, size, offset);
    else if (handle->content)
        handle_reply_content(request, handle, size, offset);
    else if (handle->pattern->view.file)
        read_real(request, handle, size, offset);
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
    writer_note(request, handle);
    if (handle->draft)
        setting_write(request, handle, bytes, size,
                      file->flags & O_APPEND ? SETTING_LIMIT : offset);
    else
        trigger_write(request, handle, bytes, size);
}

void on_flush(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *file)
{
    writer_close(request, handle_of(file));
}

void on_release(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *file)
{
    node_of(id)->just_read = false;
    Handle *handle = handle_of(file);
    if (handle) {
        locks_release(handle);
        waits_release(handle);
        writer_release(handle);
    }
    fuse_reply_err(request, 0);
}
