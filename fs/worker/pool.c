#include "fs/worker/pool.h"

#define MOST_WORKERS 1000
#define PATIENCE_US 5000000 /* for a worker, when no more can be started */
#define RETRY_MS 100
#define KEPT_IDLE 2
#define TRIM_DELAY_MS 500

/* A worker has stalled once it is seen blocked several times in a row. One that only waits for a
 * CPU gets much longer, so that load alone changes no output. */
#define LOOK_GAP_MS 4
#define BLOCKED_LOOKS 3
#define LONGEST_BUSY_US G_USEC_PER_SEC

typedef struct {
    Worker *worker;
    Call *call;        /* NULL while it is idle */
    WorkFunc kept_for; /* see CallSpec.keeps_worker */
} Pooled;

struct Call {
    CallSpec spec;
    GBytes *packed; /* until it is sent */
    Pooled *pooled;
    int64_t asked;
    guint looker;
    int blocked_looks;
};

static struct {
    Workspace *ws;
    GPtrArray *members; /* oldest first: those have the most in their caches */
    GQueue unsent;
    GError *shortage; /* why the first of those has no worker */
    guint retry, trim;
} pool;

static void on_heard(Worker *worker, Message *output);

void pool_start(Workspace *ws)
{
    pool.ws = ws;
    pool.members = g_ptr_array_new_with_free_func(g_free);
}

static void dismiss(Pooled *pooled)
{
    worker_kill(pooled->worker);
    g_ptr_array_remove(pool.members, pooled);
}

static gboolean trim(void *unused)
{
    guint idle = 0;
    for (guint i = 0; i < pool.members->len; i++) {
        Pooled *pooled = pool.members->pdata[i];
        if (!pooled->call && !pooled->kept_for && ++idle > KEPT_IDLE) {
            dismiss(pooled);
            i--;
        }
    }
    pool.trim = 0;
    return G_SOURCE_REMOVE;
}

static Pooled *find_member(const CallSpec *spec, GError **error)
{
    WorkFunc kept_for = spec->keeps_worker ? spec->function : NULL;
    FOR_EACH (Pooled, pooled, pool.members)
        if (!pooled->call && pooled->kept_for == kept_for)
            return pooled;
    if (pool.members->len >= MOST_WORKERS) {
        fail(error, EAGAIN, "%d requests are waiting already, which is the limit; try again later",
             MOST_WORKERS);
        return NULL;
    }
    Worker *worker = worker_start(pool.ws, on_heard, error);
    if (!worker)
        return NULL;
    Pooled *pooled = g_new(Pooled, 1);
    *pooled = (Pooled){.worker = worker, .kept_for = kept_for};
    g_ptr_array_add(pool.members, pooled);
    return pooled;
}

static void query_free(Call *call)
{
    g_clear_handle_id(&call->looker, g_source_remove);
    g_bytes_unref(call->packed);
    g_free(call);
}

static void conclude(Call *call, Message *output, const GError *error)
{
    CallSpec spec = call->spec;
    g_autoptr(Message) nothing = output ? NULL : message_new();
    query_free(call);
    spec.answered(spec.data, output ? output : nothing, error);
}

static gboolean retry(void *unused);

static void send_unsent(void)
{
    while (pool.unsent.head) {
        Call *call = pool.unsent.head->data;
        g_clear_error(&pool.shortage);
        call->pooled = find_member(&call->spec, &pool.shortage);
        if (!call->pooled)
            break;
        g_queue_pop_head(&pool.unsent);
        call->pooled->call = call;
        worker_send(call->pooled->worker, call->spec.function, g_steal_pointer(&call->packed));
    }
    if (pool.unsent.head && !pool.retry)
        pool.retry = g_timeout_add(RETRY_MS, retry, NULL);
}

static bool has_waited(const Call *call, int64_t microseconds)
{
    return g_get_monotonic_time() - call->asked > microseconds;
}

static gboolean retry(void *unused)
{
    pool.retry = 0;
    g_autoptr(GError) shortage = g_steal_pointer(&pool.shortage);
    while (shortage && pool.unsent.head && has_waited(pool.unsent.head->data, PATIENCE_US))
        conclude(g_queue_pop_head(&pool.unsent), NULL, shortage);
    send_unsent();
    return G_SOURCE_REMOVE;
}

static Pooled *member_of(const Worker *worker)
{
    FOR_EACH (Pooled, pooled, pool.members)
        if (pooled->worker == worker)
            return pooled;
    g_assert_not_reached();
}

static void on_heard(Worker *worker, Message *output)
{
    Pooled *pooled = member_of(worker);
    Call *call = g_steal_pointer(&pooled->call);
    g_autoptr(GError) error = output ? message_error(output, "error") : NULL;
    if (!output) {
        fail(&error, EIO, "the process that worked on this has died; try again");
        dismiss(pooled);
    }
    if (call)
        conclude(call, output, error);
    send_unsent();
    if (pool.members->len > KEPT_IDLE + 1 && !pool.trim)
        pool.trim = g_timeout_add(TRIM_DELAY_MS, trim, NULL);
}

static gboolean look_for_stall(void *data)
{
    Call *call = data;
    bool blocked = !call->pooled || worker_is_blocked(call->pooled->worker);
    call->blocked_looks = blocked ? call->blocked_looks + 1 : 0;
    if (call->blocked_looks < BLOCKED_LOOKS && !has_waited(call, LONGEST_BUSY_US))
        return G_SOURCE_CONTINUE;
    call->looker = 0;
    call->spec.stalled(call->spec.data);
    return G_SOURCE_REMOVE;
}

Call *pool_call(const CallSpec *spec, Message *message)
{
    Call *call = g_new(Call, 1);
    *call = (Call){.spec = *spec, .packed = message_pack(message), .asked = g_get_monotonic_time()};
    if (spec->stalled)
        call->looker = g_timeout_add(LOOK_GAP_MS, look_for_stall, call);
    g_queue_push_tail(&pool.unsent, call);
    send_unsent();
    return call;
}

bool pool_abandon(Call *call)
{
    if (!call->pooled)
        g_queue_remove(&pool.unsent, call);
    else if (worker_forbid_job(call->pooled->worker))
        dismiss(call->pooled);
    else
        return false;
    query_free(call);
    return true;
}
