#include "fs/fuse/locks.h"

#include <sys/file.h>

typedef struct {
    fuse_req_t request;
    Handle *handle;
    int lock;
} LockRequest;

static GQueue holders; /* of Handle */
static GQueue wishes;

static bool is_free_for(const LockRequest *wish)
{
    for (const GList *link = holders.head; link; link = link->next) {
        const Handle *holder = link->data;
        if (streq(holder->path, wish->handle->path) &&
            (holder->lock == LOCK_EX || wish->lock == LOCK_EX))
            return false;
    }
    return true;
}

static void grant(const LockRequest *wish)
{
    if (!wish->handle->lock)
        g_queue_push_head(&holders, wish->handle);
    wish->handle->lock = wish->lock;
    fuse_reply_err(wish->request, 0);
}

static void drop_wish(GList *link)
{
    g_free(link->data);
    g_queue_delete_link(&wishes, link);
}

static bool let_go(Handle *handle)
{
    bool held = handle->lock && g_queue_remove(&holders, handle);
    handle->lock = 0;
    return held;
}

static void grant_wishes(void)
{
    for (GList *link = wishes.head, *next; link; link = next) {
        next = link->next;
        if (is_free_for(link->data)) {
            grant(link->data);
            drop_wish(link);
        }
    }
}

void locks_release(Handle *handle)
{
    if (let_go(handle))
        grant_wishes();
}

static void on_interrupt(fuse_req_t request, void *link)
{
    drop_wish(link);
    fuse_reply_err(request, EINTR);
}

/* As in the kernel, a change of kind first lets go. */
void on_flock(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *file, int operation)
{
    LockRequest wish = {
        .request = request, .handle = handle_of(file), .lock = operation & ~LOCK_NB};
    bool held = let_go(wish.handle);
    if (wish.lock == LOCK_UN) {
        fuse_reply_err(request, 0);
    } else if (is_free_for(&wish)) {
        grant(&wish);
    } else if (operation & LOCK_NB || fuse_req_interrupted(request)) {
        fuse_reply_err(request, operation & LOCK_NB ? EWOULDBLOCK : EINTR);
    } else {
        g_queue_push_tail(&wishes, g_memdup2(&wish, sizeof wish));
        fuse_req_interrupt_func(request, on_interrupt, wishes.tail);
    }
    if (held)
        grant_wishes();
}
