/* The requests about attributes: stat, chmod, touch, truncate, access and statfs. */
#include "fs/fuse/caller.h"
#include "fs/fuse/real_files.h"
#include "fs/fuse/replies.h"
#include "fs/fuse/requests.h"
#include "fs/fuse/settings.h"
#include "fs/fuse/triggers.h"
#include "fs/tree/reads.h"

#include <sys/statvfs.h>

static void guess_attributes(const Pending *pending)
{
    reply_known_attributes(pending->request, pending->node);
}

static void reply_attributes(const Pending *pending, Message *output)
{
    node_update(pending->node, output);
    struct stat info = node_attributes(pending->node);
    /* `tail -f` is shown the next job's log as a truncation, after which it starts from the top. */
    pid_t reader = caller_thread(pending->request);
    if (pending->node->pattern->view.file &&
        real_file_was_replaced_for(pending->node, reader, message_text(output, "identity")))
        info.st_size = info.st_blocks = 0;
    fuse_reply_attr(pending->request, &info, 0);
}

/* Guessing keeps one stalled directory, such as a target's, from holding up `ls -l` of the rest. */
static bool may_guess(const Node *node)
{
    return node->seen && pattern_is_directory(node->pattern);
}

void on_getattr(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *file)
{
    Node *node = node_of(id);
    if (node->is_fresh || caller_is_notifier(request)) {
        node->is_fresh = false;
        reply_known_attributes(request, node);
        return;
    }
    Pending pending = {
        .request = request,
        .function = work_stat,
        .reply = reply_attributes,
        .guess = may_guess(node) ? guess_attributes : NULL,
        .node = node,
    };
    pending_start(&pending, input_for_path(node->path));
}

/* Modes, owners and given times are accepted and dropped, so that editors and `cp -a` succeed. */
void on_setattr(fuse_req_t request, fuse_ino_t id, struct stat *wanted, int which,
                struct fuse_file_info *file)
{
    Node *node = node_of(id);
    bool by_user = !caller_is_notifier(request);
    Handle *handle = file ? handle_of(file) : NULL;
    bool resizes = which & FUSE_SET_ATTR_SIZE;
    bool touches = by_user && which & FUSE_SET_ATTR_MTIME_NOW && !resizes;
    if (by_user && !caller_may_write(request, node->pattern))
        fuse_reply_err(request, EACCES);
    else if (resizes && handle && handle->draft)
        setting_truncate(request, handle, wanted->st_size);
    else if (touches && node->pattern->view.control)
        trigger_touch(request, node);
    else
        reply_known_attributes(request, node);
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
    bool denies_writing = mask & W_OK && !caller_may_write(request, node->pattern);
    bool denies_executing = mask & X_OK && !pattern_is_directory(node->pattern);
    if (denies_writing || denies_executing) {
        fuse_reply_err(request, EACCES);
        return;
    }
    Pending pending = {
        .request = request,
        .function = work_lookup,
        .reply = reply_access,
        .guess = may_guess(node) ? grant_access : NULL,
    };
    pending_start(&pending, input_for_path(node->path));
}

/* File managers show the free space, and the state directory's is the one that matters. */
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
    Pending pending = {.request = request, .function = work_statfs, .reply = reply_space};
    pending_start(&pending, message_new());
}
