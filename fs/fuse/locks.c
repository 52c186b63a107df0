#include "fs/fuse/locks.h"

#include <sys/file.h>

typedef struct {
    fuse_req_t request;
    Handle *handle;
    int lock;
} LockRequest;

static GQueue holders; /* of Handle */
static GQueue waiting; /* of LockRequest */

static bool is_free_for(const LockRequest *wanted)
{
    for (const GList *link = holders.head; link; link = link->next) {
        const Handle *holder = link->data;
        if (streq(holder->path, wanted->handle->path) &&
            (holder->lock == LOCK_EX || wanted->lock == LOCK_EX))
            return false;
    }
    return true;
}

static void grant(const LockRequest *wanted)
{
    if (!wanted->handle->lock)
        g_queue_push_head(&holders, wanted->handle);
    wanted->handle->lock = wanted->lock;
    fuse_reply_err(wanted->request, 0);
}

static void drop_waiting(GList *link)
{
    g_free(link->data);
    g_queue_delete_link(&waiting, link);
}

/* Gives whether it had a lock. */
static bool unlock(Handle *handle)
{
    if (!handle->lock)
        return false;
    g_queue_remove(&holders, handle);
    handle->lock = 0;
    return true;
}

static void grant_waiting(void)
{
    for (GList *link = waiting.head, *next; link; link = next) {
        next = link->next;
        if (is_free_for(link->data)) {
            grant(link->data);
            drop_waiting(link);
        }
    }
}

void locks_release(Handle *handle)
{
    if (unlock(handle))
        grant_waiting();
}

static void on_interrupt(fuse_req_t request, void *link)
{
    drop_waiting(link);
    fuse_reply_err(request, EINTR);
}

/* As in the kernel, a handle that asks for another kind of lock first loses the one that it has. */
void on_flock(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *file, int operation)
{
    LockRequest wanted = {
        .request = request, .handle = handle_of(file), .lock = operation & ~LOCK_NB};
    bool held = unlock(wanted.handle);
    if (wanted.lock == LOCK_UN) {
        fuse_reply_err(request, 0);
    } else if (is_free_for(&wanted)) {
        grant(&wanted);
    } else if (operation & LOCK_NB) {
        fuse_reply_err(request, EWOULDBLOCK);
    } else if (fuse_req_interrupted(request)) {
        fuse_reply_err(request, EINTR);
    } else {
        g_queue_push_tail(&waiting, g_memdup2(&wanted, sizeof wanted));
        fuse_req_interrupt_func(request, on_interrupt, waiting.tail);
    }
    if (held)
        grant_waiting();
}
