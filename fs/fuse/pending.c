#include "fs/fuse/pending.h"

#include "fs/fuse/caller.h"
#include "fs/fuse/replies.h"
#include "fs/worker/pool.h"

/* Few programs expect EINTR from a file, so after a signal a call still has this long to return by
 * itself. The kernel reports only a request's first signal, so the check is then repeated. */
#define INTERRUPT_GAP_MS 100

struct PendingCall {
    Pending pending;
    Call *pool_call;
    char *path;
    guint interrupt_timer;
    bool was_guessed; /* so the request has its reply, and the output is of no use */
};

/* The paths with a call that has not returned since its guess. Another call would stall too. */
static GHashTable *stalled_paths;

static void pending_call_free(PendingCall *call)
{
    g_free(call->path);
    g_free(call);
}

/* Call it before the reply, which frees the request. */
static void detach_from_request(PendingCall *call)
{
    g_clear_handle_id(&call->interrupt_timer, g_source_remove);
    if (call->pending.request)
        fuse_req_interrupt_func(call->pending.request, NULL, NULL);
    if (call->pending.started)
        *call->pending.started = NULL;
}

static void refuse(const Pending *pending, Message *output, const GError *error)
{
    if (pending->refuse)
        pending->refuse(pending, output, error);
    else
        reply_error(pending->request, error);
}

static void on_returned(void *data, Message *output, const GError *error)
{
    PendingCall *call = data;
    if (call->was_guessed) {
        g_hash_table_remove(stalled_paths, call->path);
    } else {
        detach_from_request(call);
        if (error)
            refuse(&call->pending, output, error);
        else
            call->pending.reply(&call->pending, output);
    }
    pending_call_free(call);
}

static void on_stalled(void *data)
{
    PendingCall *call = data;
    detach_from_request(call);
    call->was_guessed = true;
    call->pending.guess(&call->pending);
    /* One call for each path goes on, to learn when the stall is over. */
    if (g_hash_table_size(stalled_paths) < MOST_STALLED_CALLS &&
        !g_hash_table_contains(stalled_paths, call->path)) {
        g_hash_table_add(stalled_paths, g_strdup(call->path));
        return;
    }
    pool_abandon(call->pool_call);
    pending_call_free(call);
}

static void fail_abandoned(PendingCall *call, int code, const char *message)
{
    g_autoptr(GError) error = g_error_new_literal(FAILURE, code, message);
    g_autoptr(Message) empty = message_new();
    on_returned(call, empty, error);
}

void pending_cancel(PendingCall *call)
{
    if (pool_abandon(call->pool_call))
        fail_abandoned(call, ECANCELED, g_strerror(ECANCELED));
}

static bool has_given_up(const Pending *pending)
{
    if (caller_is_interrupted(pending->request))
        return true;
    return pending->is_close && caller_is_exiting(pending->request);
}

static gboolean check_caller(void *data)
{
    PendingCall *call = data;
    if (!has_given_up(&call->pending) || !pool_abandon(call->pool_call))
        return G_SOURCE_CONTINUE;
    call->interrupt_timer = 0;
    fail_abandoned(call, EINTR, "interrupted; the line that was being checked made no job");
    return G_SOURCE_REMOVE;
}

static void start_checking_caller(fuse_req_t request, void *data)
{
    PendingCall *call = data;
    if (!call->interrupt_timer)
        call->interrupt_timer = g_timeout_add(INTERRUPT_GAP_MS, check_caller, call);
}

static void start_call(const Pending *pending, Message *input)
{
    PendingCall *call = g_new(PendingCall, 1);
    *call = (PendingCall){.pending = *pending, .path = g_strdup(message_text(input, "path"))};
    if (pending->request)
        message_set_int(input, "caller", caller_thread(pending->request));
    CallSpec spec = {
        .function = pending->function,
        .returned = on_returned,
        .stalled = pending->guess ? on_stalled : NULL,
        .data = call,
    };
    call->pool_call = pool_call(&spec, input);
    if (pending->started)
        *pending->started = call;
    if (pending->request)
        fuse_req_interrupt_func(pending->request, start_checking_caller, call);
    if (pending->is_close)
        start_checking_caller(pending->request, call);
}

/* A worker that has followed a link into the mount could make the next do so too, without end. */
static void refuse_own_worker(const Pending *pending)
{
    g_autoptr(GError) error = g_error_new_literal(FAILURE, EDEADLK, g_strerror(EDEADLK));
    g_autoptr(Message) empty = message_new();
    refuse(pending, empty, error);
}

void pending_start(const Pending *pending, Message *input)
{
    if (!stalled_paths)
        stalled_paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    if (pending->request && worker_owns_thread(caller_thread(pending->request)))
        refuse_own_worker(pending);
    else if (pending->guess && g_hash_table_contains(stalled_paths, message_text(input, "path")))
        pending->guess(pending);
    else
        start_call(pending, input);
    g_variant_dict_unref(input);
}
