#include "fs/fuse/requests.h"
#include "fs/fuse/writer.h"
#include "fs/watch/events.h"

#include <sys/statvfs.h>

static void reply_known(fuse_req_t request, const Node *node)
{
    struct stat info = node_attributes(node);
    fuse_reply_attr(request, &info, 0);
}

static void guess_attributes(const Pending *pending)
{
    reply_known(pending->request, pending->node);
}

static void reply_attributes(const Pending *pending, Message *output)
{
    node_note(pending->node, output);
    struct stat info = node_attributes(pending->node);
    /* To `tail -f`, the next job's log is a truncation, after which it starts from the top. */
    pid_t reader = fuse_req_ctx(pending->request)->pid;
    if (pending->node->pattern->view.file &&
        handle_was_replaced_for(pending->node, reader, message_text(output, "identity")))
        info.st_size = info.st_blocks = 0;
    fuse_reply_attr(pending->request, &info, 0);
}

/* One stalled member does not hold up `ls -l` of the others. */
static bool may_guess(const Node *node)
{
    return node->seen && pattern_is_directory(node->pattern);
}

void on_getattr(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *file)
{
    Node *node = node_of(id);
    if (node->just_read || events_is_notifier(fuse_req_ctx(request)->pid)) {
        node->just_read = false;
        reply_known(request, node);
        return;
    }
    pending_start(&(Pending){.request = request,
                             .function = work_stat,
                             .reply = reply_attributes,
                             .guess = may_guess(node) ? guess_attributes : NULL,
                             .node = node},
                  input_for_path(node->path));
}

bool request_may_write(fuse_req_t request, const Node *node)
{
    return pattern_is_writable(node->pattern) && fuse_req_ctx(request)->uid == getuid();
}

/* Modes, owners and given times are accepted and dropped, so that editors and `cp -a` succeed. */
void on_setattr(fuse_req_t request, fuse_ino_t id, struct stat *wanted, int which,
                struct fuse_file_info *file)
{
    Node *node = node_of(id);
    bool by_user = !events_is_notifier(fuse_req_ctx(request)->pid);
    Handle *handle = file ? handle_of(file) : NULL;
    bool resizes = which & FUSE_SET_ATTR_SIZE;
    if (by_user && !request_may_write(request, node))
        fuse_reply_err(request, EACCES);
    else if (resizes && handle && handle->draft)
        setting_truncate(request, handle, wanted->st_size);
    else if (by_user && which & FUSE_SET_ATTR_MTIME_NOW && !resizes && node->pattern->view.control)
        trigger_touch(request, node);
    else
        reply_known(request, node);
}

static void grant_access(const Pending *pending)
{
    fuse_reply_err(pending->request, 0);
}

static void reply_access(const Pending *pending, Message *output)
{
    grant_access(pending);
}

void on_access(fuse_req_t request, fuse_ino_t id, int mask)
{
    Node *node = node_of(id);
    if ((mask & W_OK && !request_may_write(request, node)) ||
        (mask & X_OK && !pattern_is_directory(node->pattern))) {
        fuse_reply_err(request, EACCES);
        return;
    }
    pending_start(&(Pending){.request = request,
                             .function = work_lookup,
                             .reply = reply_access,
                             .guess = may_guess(node) ? grant_access : NULL},
                  input_for_path(node->path));
}

/* File managers want to know the free space; that of the store is the one that matters. */
static bool work_statfs(Workspace *ws, Message *input, Message *output, GError **error)
{
    struct statvfs space = {.f_bsize = 512, .f_namemax = NAME_MAX};
    statvfs(ws->state, &space);
    message_set_bytes(output, "space", &space, sizeof space);
    return true;
}

static void reply_space(const Pending *pending, Message *output)
{
    g_autoptr(GBytes) bytes = message_bytes(output, "space");
    struct statvfs space;
    memcpy(&space, g_bytes_get_data(bytes, NULL), sizeof space);
    fuse_reply_statfs(pending->request, &space);
}

void on_statfs(fuse_req_t request, fuse_ino_t id)
{
    pending_start(&(Pending){.request = request, .function = work_statfs, .reply = reply_space},
                  message_new());
}
