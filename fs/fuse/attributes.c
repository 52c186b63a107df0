#include "fs/fuse/render.h"
#include "fs/fuse/requests.h"
#include "fs/fuse/session.h"
#include "fs/watch/news.h"
#include "fs/watch/pokes.h"

static void reply_attributes(fuse_req_t request, Node *node, const Spot *spot)
{
    struct stat info = node_basic_attributes(spot->path, spot->shape), real;
    int64_t seen = !shape_is_directory(spot->shape) ? node->changed
                   : spot->shape->is_place          ? 0
                                                    : news_time(spot->path);
    int64_t time = spot_time(spot);
    time = MAX(time, seen);
    time = time ? time : session_began();
    info.st_mtim = (struct timespec){time / G_USEC_PER_SEC, time % G_USEC_PER_SEC * 1000};
    g_autofree char *path = spot->shape->view.file ? spot->shape->view.file(spot->args) : NULL;
    if (path) {
        bool exists = stat(path, &real) == 0;
        info.st_mtim = exists ? real.st_mtim : info.st_mtim;
        node->size = exists ? real.st_size : 0;
    }
    info.st_size = spot->target ? (off_t)strlen(spot->target) : node->size;
    /* To `tail -f`, the next job's log is a truncation, after which it starts from the top. */
    if (path && file_was_replaced_for(fuse_req_ctx(request)->pid, spot, path))
        info.st_size = 0;
    info.st_blocks = (info.st_size + 511) / 512;
    info.st_atim = info.st_ctim = info.st_mtim;
    fuse_reply_attr(request, &info, 0);
}

static void reply_rendered(Rendering *rendering)
{
    reply_attributes(rendering->request, rendering->node, rendering->spot);
}

void on_getattr(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *file)
{
    Node *node = node_of(id);
    g_autoptr(Spot) spot = node_spot(request, id);
    if (!spot)
        return;
    /* The fstat() that follows an open must agree with what that open will read. */
    bool known = node->just_read;
    node->just_read = false;
    if (!known && (spot->shape->view.show || spot->shape->view.control))
        render(&(Rendering){request, node, g_steal_pointer(&spot), .reply = reply_rendered});
    else
        reply_attributes(request, node, spot);
}

bool request_may_write(fuse_req_t request, const Spot *spot)
{
    return shape_is_writable(spot->shape) && fuse_req_ctx(request)->uid == getuid();
}

/* Modes, owners and given times are accepted and dropped, so that editors and `cp -a` succeed. */
void on_setattr(fuse_req_t request, fuse_ino_t id, struct stat *wanted, int which,
                struct fuse_file_info *file)
{
    g_autoptr(Spot) spot = node_spot(request, id);
    if (!spot)
        return;
    int failure = 0;
    if (pokes_are_from(fuse_req_ctx(request)->pid))
        failure = 0;
    else if (!request_may_write(request, spot))
        failure = EACCES;
    else if (which & FUSE_SET_ATTR_SIZE && file)
        failure = file_truncate(file, wanted->st_size);
    else if (which & FUSE_SET_ATTR_MTIME_NOW && !(which & FUSE_SET_ATTR_SIZE))
        failure = file_touch(request, spot);
    if (failure)
        fuse_reply_err(request, failure);
    else
        reply_attributes(request, node_of(id), spot);
}

void on_access(fuse_req_t request, fuse_ino_t id, int mask)
{
    g_autoptr(Spot) spot = node_spot(request, id);
    if (spot)
        fuse_reply_err(request, (mask & W_OK && !request_may_write(request, spot)) ||
                                        (mask & X_OK && !shape_is_directory(spot->shape))
                                    ? EACCES
                                    : 0);
}
