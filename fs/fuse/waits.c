#include "fs/fuse/waits.h"

#include "core/job/status.h"
#include "fs/fuse/replies.h"
#include "fs/tree/refusals.h"
#include "fs/watch/endings.h"
#include "fs/watch/keep_runner.h"
#include "fs/worker/pool.h"

#include <poll.h>

typedef struct {
    JobId id;
    char *submitted;
    GQueue waiters;
    bool due; /* it is in `waits.due` */
} AwaitedJob;

typedef struct Waiter {
    enum {
        BLOCKS,
        DOES_NOT_BLOCK,
        POLLS,
        AWAITS_NOTICE, /* its poll has been told "not yet", and wants to hear when to ask again */
    } kind;
    fuse_req_t request;             /* NULL for AWAITS_NOTICE */
    struct fuse_pollhandle *poller; /* NULL if no notice is wanted */
    Handle *polled;
    size_t size;
    off_t offset;
    AwaitedJob *job;
    GList link;
} Waiter;

static struct {
    GHashTable *jobs; /* a list for each id, since a new state directory has the same ids again */
    GQueue due;       /* the jobs to check */
    AwaitedJob *being_checked;
} waits;

static void waiter_free(Waiter *waiter)
{
    if (waiter->polled && waiter->polled->poll_waiter == waiter)
        waiter->polled->poll_waiter = NULL;
    g_queue_unlink(&waiter->job->waiters, &waiter->link);
    g_clear_pointer(&waiter->poller, fuse_pollhandle_destroy);
    g_free(waiter);
}

void waits_release(Handle *handle)
{
    if (handle->poll_waiter)
        waiter_free(handle->poll_waiter);
}

static void reply_to_read(const Waiter *waiter, const GError *failure)
{
    if (!failure) {
        reply_part(waiter->request, "done\n", strlen("done\n"), waiter->size, waiter->offset);
        return;
    }
    fuse_reply_err(waiter->request, EIO);
    g_autofree char *path = g_strdup_printf("jobs/" JOB_ID "/wait", waiter->job->id);
    refusals_set(path, failure);
}

static void tell_end(Waiter *waiter, const GError *failure)
{
    if (waiter->kind == AWAITS_NOTICE)
        fuse_lowlevel_notify_poll(waiter->poller);
    else if (waiter->kind == POLLS)
        fuse_reply_poll(waiter->request, POLLIN | POLLOUT);
    else
        reply_to_read(waiter, failure);
    waiter_free(waiter);
}

static void await_notice(Waiter *waiter)
{
    waiter->kind = AWAITS_NOTICE;
    waiter->request = NULL;
    waits_release(waiter->polled); /* one notice wakes all who poll that handle */
    waiter->polled->poll_waiter = waiter;
}

static void tell_unfinished(Waiter *waiter)
{
    if (waiter->kind == DOES_NOT_BLOCK) {
        fuse_reply_err(waiter->request, EAGAIN);
        waiter_free(waiter);
    } else if (waiter->kind == POLLS) {
        fuse_reply_poll(waiter->request, 0);
        if (waiter->poller)
            await_notice(waiter);
        else
            waiter_free(waiter);
    }
}

static void tell_waiters(AwaitedJob *job, bool is_unfinished, const GError *failure)
{
    for (GList *link = job->waiters.head, *next; link; link = next) {
        next = link->next;
        if (is_unfinished)
            tell_unfinished(link->data);
        else
            tell_end(link->data, failure);
    }
}

static void forget(AwaitedJob *job)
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

/* Takes a "job" and when it was "submitted". Gives "checked". Gives "unfinished", or else fails
 * unless the job is done. */
static bool work_check_job(Workspace *ws, Message *input, Message *output, GError **error)
{
    JobId id = message_int(input, "job");
    message_set_int(output, "checked", true);
    /* The record is read second, so that it shows an end that falls between the two. */
    bool is_active = store_is_active(ws, id);
    g_autoptr(Job) job = job_load(ws, id, NULL);
    if (!job || !streq(job->record.submitted, message_text(input, "submitted")))
        return fail(error, EIO, "job " JOB_ID " is gone: it or %s was removed or moved", id,
                    ws->state);
    if (is_active && !job_has_ended(job)) {
        message_set_int(output, "unfinished", true);
        return true;
    }
    if (job->state == JOB_DONE)
        return true;
    g_autofree char *why = job_failure(job);
    return fail(error, EIO, "%s", why);
}

static void check_next_job(void);

static void on_outcome(void *data, Message *output, const GError *error)
{
    AwaitedJob *job = g_steal_pointer(&waits.being_checked);
    if (!message_int(output, "checked")) {
        waits_wake(job->id); /* the error is the worker's, and says nothing of the job */
        return;
    }
    bool is_unfinished = message_int(output, "unfinished");
    tell_waiters(job, is_unfinished, error);
    if (is_unfinished)
        keep_runner();
    if (!job->waiters.length && !job->due)
        forget(job);
    check_next_job();
}

static void check_next_job(void)
{
    if (waits.being_checked || !waits.due.length)
        return;
    AwaitedJob *job = g_queue_pop_head(&waits.due);
    job->due = false;
    waits.being_checked = job;
    g_autoptr(Message) input = message_new();
    message_set_int(input, "job", job->id);
    message_set_text(input, "submitted", job->submitted);
    pool_call(&(CallSpec){.function = work_check_job, .returned = on_outcome}, input);
}

static void make_due(void *data, void *unused)
{
    AwaitedJob *job = data;
    if (!job->due)
        g_queue_push_tail(&waits.due, job);
    job->due = true;
}

static AwaitedJob *awaited_by(const Handle *handle)
{
    if (!waits.jobs)
        waits.jobs = g_hash_table_new(NULL, NULL);
    GSList *same_id = g_hash_table_lookup(waits.jobs, GSIZE_TO_POINTER(handle->job));
    for (const GSList *link = same_id; link; link = link->next)
        if (streq(((AwaitedJob *)link->data)->submitted, handle->submitted))
            return link->data;
    AwaitedJob *job = g_new(AwaitedJob, 1);
    *job = (AwaitedJob){.id = handle->job, .submitted = g_strdup(handle->submitted)};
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
    check_next_job();
    return waiter;
}

void waits_read(fuse_req_t request, const Handle *handle, size_t size, off_t offset,
                bool nonblocking)
{
    if (fuse_req_interrupted(request)) {
        fuse_reply_err(request, EINTR);
        return;
    }
    Waiter reader = {
        .kind = nonblocking ? DOES_NOT_BLOCK : BLOCKS,
        .request = request,
        .size = size,
        .offset = offset,
    };
    Waiter *waiter = add_waiter(handle, reader);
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
    if (id == UNKNOWN_JOB)
        g_hash_table_foreach(waits.jobs, make_all_due, NULL);
    else
        g_slist_foreach(g_hash_table_lookup(waits.jobs, GSIZE_TO_POINTER(id)), make_due, NULL);
    check_next_job();
}
