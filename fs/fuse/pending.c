#include "fs/fuse/pending.h"

#include "fs/worker/pool.h"
#include "fs/worker/process.h"

/* Few programs expect EINTR from a file, so a request that is merely under way ends by itself. The
 * kernel reports only a request's first signal, so after that one we keep looking. */
#define INTERRUPT_GAP_MS 100

struct PendingCall {
    Pending pending;
    Call *call;
    char *path;
    guint interrupt_timer;
    bool guessed;
};

/* Those with a input that is still unanswered after a guess. Another would stall too. */
static GHashTable *stalled_paths;

static void stop_listening(PendingCall *asking)
{
    g_clear_handle_id(&asking->interrupt_timer, g_source_remove);
    if (asking->pending.request)
        fuse_req_interrupt_func(asking->pending.request, NULL, NULL);
    if (asking->pending.asking)
        *asking->pending.asking = NULL;
}

static void refuse(const Pending *pending, Message *output, const GError *error)
{
    g_autoptr(Message) nothing = output ? NULL : message_new();
    if (pending->refuse)
        pending->refuse(pending, output ? output : nothing, error);
    else
        fuse_reply_err(pending->request, error_to_errno(error));
}

static void asking_free(PendingCall *asking)
{
    g_free(asking->path);
    g_free(asking);
}

static void on_answered(void *data, Message *output, const GError *error)
{
    PendingCall *asking = data;
    if (asking->guessed) {
        g_hash_table_remove(stalled_paths, asking->path);
    } else {
        stop_listening(asking);
        if (error)
            refuse(&asking->pending, output, error);
        else
            asking->pending.reply(&asking->pending, output);
    }
    asking_free(asking);
}

static void on_stalled(void *data)
{
    PendingCall *asking = data;
    stop_listening(asking);
    asking->guessed = true;
    asking->pending.guess(&asking->pending);
    if (g_hash_table_size(stalled_paths) < MOST_UNAWAITED &&
        g_hash_table_add(stalled_paths, g_strdup(asking->path)))
        return;
    pool_abandon(asking->call);
    asking_free(asking);
}

void pending_cancel(PendingCall *asking)
{
    g_autoptr(GError) error = g_error_new_literal(FAILURE, ECANCELED, g_strerror(ECANCELED));
    if (pool_abandon(asking->call))
        on_answered(asking, NULL, error);
}

bool request_is_interrupted(fuse_req_t request)
{
    return fuse_req_interrupted(request) && process_is_told_to_stop(fuse_req_ctx(request)->pid);
}

static gboolean check_caller(void *data)
{
    PendingCall *asking = data;
    fuse_req_t request = asking->pending.request;
    bool gives_up = request_is_interrupted(request) ||
                    (asking->pending.is_close && process_is_exiting(fuse_req_ctx(request)->pid));
    if (!gives_up || !pool_abandon(asking->call))
        return G_SOURCE_CONTINUE;
    g_autoptr(GError) error = NULL;
    fail(&error, EINTR, "interrupted; the line that was being checked made no job");
    asking->interrupt_timer = 0;
    on_answered(asking, NULL, error);
    return G_SOURCE_REMOVE;
}

static void watch_caller(fuse_req_t request, void *data)
{
    PendingCall *asking = data;
    if (!asking->interrupt_timer)
        asking->interrupt_timer = g_timeout_add(INTERRUPT_GAP_MS, check_caller, asking);
}

void pending_start(const Pending *pending, Message *taken)
{
    g_autoptr(Message) input = taken;
    const char *path = message_text(input, "path");
    if (!stalled_paths)
        stalled_paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    /* A worker that has followed a link into the mount could do so again without end. */
    if (pending->request && worker_owns_thread(fuse_req_ctx(pending->request)->pid)) {
        g_autoptr(GError) error = g_error_new_literal(FAILURE, EDEADLK, g_strerror(EDEADLK));
        refuse(pending, NULL, error);
        return;
    }
    if (pending->guess && g_hash_table_contains(stalled_paths, path)) {
        pending->guess(pending);
        return;
    }
    if (pending->request)
        message_set_int(input, "caller", fuse_req_ctx(pending->request)->pid);
    PendingCall *asking = g_new(PendingCall, 1);
    *asking = (PendingCall){.pending = *pending, .path = g_strdup(path)};
    asking->call = pool_call(&(CallSpec){.function = pending->function,
                                         .answered = on_answered,
                                         .stalled = pending->guess ? on_stalled : NULL,
                                         .data = asking},
                             input);
    if (pending->asking)
        *pending->asking = asking;
    if (pending->request)
        fuse_req_interrupt_func(pending->request, watch_caller, asking);
    if (pending->is_close)
        watch_caller(pending->request, asking);
}
