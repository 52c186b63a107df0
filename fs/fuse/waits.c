#include "fs/fuse/waits.h"

#include "core/job/status.h"
#include "fs/fuse/requests.h"
#include "fs/tree/place.h"
#include "fs/watch/news.h"

typedef struct {
    JobId job;
    fuse_req_t request; /* or: */
    struct fuse_pollhandle *poller;
    const Spot *spot; /* the handle's, which outlives the request */
    size_t size;
    off_t offset;
} Waiter;

static GQueue waiters;

bool waits_would_block(const Spot *spot)
{
    return job_is_unfinished(spot->args->ws, spot_job(spot));
}

static void answer(const Waiter *waiter)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Job) job = job_load(waiter->spot->args->ws, waiter->job, &error);
    if (job && job->state == JOB_DONE) {
        reply_part(waiter->request, "done\n", strlen("done\n"), waiter->size, waiter->offset);
        return;
    }
    g_autofree char *why = job ? job_failure(job) : NULL;
    if (job)
        fail(&error, EIO, "%s", why);
    place_set_error(waiter->spot, error);
    fuse_reply_err(waiter->request, EIO);
}

static void on_interrupt(fuse_req_t request, void *link)
{
    g_free(((GList *)link)->data);
    g_queue_delete_link(&waiters, link);
    fuse_reply_err(request, EINTR);
}

void waits_read(fuse_req_t request, const Spot *spot, size_t size, off_t offset, bool nonblocking)
{
    Waiter waiter = {spot_job(spot), request, NULL, spot, size, offset};
    if (!waits_would_block(spot)) {
        answer(&waiter);
    } else if (nonblocking || fuse_req_interrupted(request)) {
        fuse_reply_err(request, nonblocking ? EAGAIN : EINTR);
    } else {
        g_queue_push_tail(&waiters, g_memdup2(&waiter, sizeof waiter));
        fuse_req_interrupt_func(request, on_interrupt, waiters.tail);
        news_stir(NULL);
    }
}

void waits_poll(const Spot *spot, struct fuse_pollhandle *poller)
{
    g_queue_push_tail(&waiters,
                      g_memdup2(&(Waiter){spot_job(spot), .poller = poller}, sizeof(Waiter)));
}

void waits_wake(Workspace *ws, JobId id)
{
    for (GList *link = waiters.head, *next; link; link = next) {
        next = link->next;
        Waiter *waiter = link->data;
        if (id ? waiter->job != id : job_is_unfinished(ws, waiter->job))
            continue;
        if (waiter->request) {
            answer(waiter);
        } else {
            fuse_lowlevel_notify_poll(waiter->poller);
            fuse_pollhandle_destroy(waiter->poller);
        }
        g_queue_delete_link(&waiters, link);
        g_free(waiter);
    }
}
