/* Waiters are grouped by job. A job is looked at when it gets a waiter and when it may have ended,
 * one job at a time, and its outcome goes to all of them. */
#include "fs/fuse/waits.h"

#include "fs/tree/refusals.h"
#include "fs/watch/monitor.h"
#include "fs/worker/pool.h"

#include <poll.h>

typedef struct {
    JobId id;
    char *submitted;
    GQueue waiters;
    bool due; /* it is in `waits.due` */
} Awaited;

typedef struct Waiter {
    enum { BLOCKS, DOES_NOT_BLOCK, POLLS } kind;
    fuse_req_t request;             /* NULL once a poll has been answered */
    struct fuse_pollhandle *poller; /* or NULL */
    Handle *polled;
    size_t size;
    off_t offset;
    Awaited *job;
    GList link;
} Waiter;

static struct {
    GHashTable *jobs; /* by id, a list: a new state directory has the same ids */
    GQueue due;
    Awaited *looked_at;
} waits;

static void waiter_free(Waiter *waiter)
{
    if (waiter->polled && waiter->polled->poller == waiter)
        waiter->polled->poller = NULL;
    g_queue_unlink(&waiter->job->waiters, &waiter->link);
    g_clear_pointer(&waiter->poller, fuse_pollhandle_destroy);
    g_free(waiter);
}

void waits_release(Handle *handle)
{
    if (handle->poller)
        waiter_free(handle->poller);
}

static void tell_end(Waiter *waiter, const GError *failure)
{
    if (!waiter->request)
        fuse_lowlevel_notify_poll(waiter->poller);
    else if (waiter->kind == POLLS)
        fuse_reply_poll(waiter->request, POLLIN | POLLOUT);
    else if (!failure)
        reply_part(waiter->request, "done\n", strlen("done\n"), waiter->size, waiter->offset);
    else
        fuse_reply_err(waiter->request, EIO);
    if (failure && waiter->kind != POLLS) {
        g_autofree char *path = g_strdup_printf("jobs/" JOB_ID "/wait", waiter->job->id);
        refusals_set(path, failure);
    }
    waiter_free(waiter);
}

static void tell_unfinished(Waiter *waiter)
{
    if (waiter->kind == BLOCKS || !waiter->request)
        return;
    if (waiter->kind == POLLS)
        fuse_reply_poll(waiter->request, 0);
    else
        fuse_reply_err(waiter->request, EAGAIN);
    waiter->request = NULL;
    if (!waiter->poller) {
        waiter_free(waiter);
        return;
    }
    waits_release(waiter->polled); /* one notice wakes all who poll that handle */
    waiter->polled->poller = waiter;
}

static void forget(Awaited *job)
{
    void *key = GSIZE_TO_POINTER(job->id);
    GSList *others = g_slist_remove(g_hash_table_lookup(waits.jobs, key), job);
    if (others)
        g_hash_table_insert(waits.jobs, key, others);
    else
        g_hash_table_remove(waits.jobs, key);
    g_free(job->submitted);
    g_free(job);
}

static void look_at_next(void);

static void on_outcome(void *data, Message *output, const GError *error)
{
    Awaited *job = g_steal_pointer(&waits.looked_at);
    bool unfinished = message_int(output, "unfinished");
    /* A worker's death says nothing of the job. */
    bool is_known = message_int(output, "looked");
    for (GList *link = job->waiters.head, *next; link && is_known; link = next) {
        next = link->next;
        if (!unfinished)
            tell_end(link->data, error);
        else
            tell_unfinished(link->data);
    }
    if (unfinished)
        monitor_keep_runner();
    if (!is_known)
        waits_wake(job->id);
    else if (!job->waiters.length && !job->due)
        forget(job);
    look_at_next();
}

static void look_at_next(void)
{
    if (waits.looked_at || !waits.due.length)
        return;
    Awaited *job = g_queue_pop_head(&waits.due);
    job->due = false;
    waits.looked_at = job;
    g_autoptr(Message) input = message_new();
    message_set_int(input, "job", job->id);
    message_set_text(input, "submitted", job->submitted);
    pool_call(&(CallSpec){.function = work_check_job, .answered = on_outcome}, input);
}

static void make_due(void *data, void *unused)
{
    Awaited *job = data;
    if (!job->due)
        g_queue_push_tail(&waits.due, job);
    job->due = true;
}

static Awaited *awaited_by(const Handle *handle)
{
    if (!waits.jobs)
        waits.jobs = g_hash_table_new(NULL, NULL);
    GSList *same_id = g_hash_table_lookup(waits.jobs, GSIZE_TO_POINTER(handle->job));
    for (const GSList *link = same_id; link; link = link->next)
        if (streq(((Awaited *)link->data)->submitted, handle->submitted))
            return link->data;
    Awaited *job = g_new(Awaited, 1);
    *job = (Awaited){.id = handle->job, .submitted = g_strdup(handle->submitted)};
    g_hash_table_insert(waits.jobs, GSIZE_TO_POINTER(job->id), g_slist_prepend(same_id, job));
    return job;
}

static void on_interrupt(fuse_req_t request, void *waiter)
{
    waiter_free(waiter);
    fuse_reply_err(request, EINTR);
}

static Waiter *add_waiter(const Handle *handle, Waiter values)
{
    Waiter *waiter = g_memdup2(&values, sizeof values);
    waiter->job = awaited_by(handle);
    waiter->link.data = waiter;
    g_queue_push_tail_link(&waiter->job->waiters, &waiter->link);
    make_due(waiter->job, NULL);
    look_at_next();
    return waiter;
}

void waits_read(fuse_req_t request, const Handle *handle, size_t size, off_t offset,
                bool nonblocking)
{
    if (fuse_req_interrupted(request)) {
        fuse_reply_err(request, EINTR);
        return;
    }
    Waiter *waiter = add_waiter(handle, (Waiter){.kind = nonblocking ? DOES_NOT_BLOCK : BLOCKS,
                                                 .request = request,
                                                 .size = size,
                                                 .offset = offset});
    fuse_req_interrupt_func(request, on_interrupt, waiter);
}

void waits_poll(fuse_req_t request, Handle *handle, struct fuse_pollhandle *poller)
{
    add_waiter(handle,
               (Waiter){.kind = POLLS, .request = request, .poller = poller, .polled = handle});
}

static void make_all_due(void *id, void *same_id, void *unused)
{
    g_slist_foreach(same_id, make_due, NULL);
}

void waits_wake(JobId id)
{
    if (!waits.jobs)
        return;
    if (id)
        make_all_due(NULL, g_hash_table_lookup(waits.jobs, GSIZE_TO_POINTER(id)), NULL);
    else
        g_hash_table_foreach(waits.jobs, make_all_due, NULL);
    look_at_next();
}
