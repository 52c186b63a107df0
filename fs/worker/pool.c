#include "fs/worker/pool.h"

#define MOST_WORKERS 1000
#define LONGEST_QUEUED_US 5000000
#define RETRY_MS 100
#define KEPT_IDLE 2
#define TRIM_DELAY_MS 500

/* A worker has stalled once it is seen blocked several times in a row. One that only waits for a
 * CPU gets much longer, so that load alone changes no reply. */
#define SAMPLE_GAP_MS 4
#define STALLED_SAMPLES 3
#define LONGEST_BUSY_US G_USEC_PER_SEC

typedef struct {
    Worker *worker;
    Call *call;        /* NULL while it is idle */
    WorkFunc kept_for; /* see CallSpec.keeps_worker */
} PooledWorker;

struct Call {
    CallSpec spec;
    GBytes *input;        /* NULL once it is sent */
    PooledWorker *pooled; /* NULL until then */
    int64_t began;
    guint stall_timer;
    int blocked_samples; /* in a row */
};

static struct {
    Workspace *ws;
    GPtrArray *workers; /* of PooledWorker, oldest first */
    GQueue unsent;      /* of Call */
    GError *shortage;   /* why the first unsent call has no worker */
    guint retry_timer;
    guint trim_timer;
} pool;

static void on_output(Worker *worker, Message *output);
static gboolean on_retry_timer(void *unused);

void pool_start(Workspace *ws)
{
    pool.ws = ws;
    pool.workers = g_ptr_array_new_with_free_func(g_free);
}

static void remove_worker(PooledWorker *pooled)
{
    worker_kill(pooled->worker);
    g_ptr_array_remove(pool.workers, pooled);
}

static gboolean trim_idle_workers(void *unused)
{
    g_autoptr(GPtrArray) idle = g_ptr_array_new();
    FOR_EACH (PooledWorker, pooled, pool.workers)
        if (!pooled->call && !pooled->kept_for)
            g_ptr_array_add(idle, pooled);
    for (guint i = KEPT_IDLE; i < idle->len; i++)
        remove_worker(idle->pdata[i]);
    pool.trim_timer = 0;
    return G_SOURCE_REMOVE;
}

static PooledWorker *find_idle_worker(WorkFunc kept_for)
{
    FOR_EACH (PooledWorker, pooled, pool.workers)
        if (!pooled->call && pooled->kept_for == kept_for)
            return pooled;
    return NULL;
}

static PooledWorker *find_or_start_worker(const CallSpec *spec, GError **error)
{
    WorkFunc kept_for = spec->keeps_worker ? spec->function : NULL;
    PooledWorker *idle = find_idle_worker(kept_for);
    if (idle)
        return idle;
    if (pool.workers->len >= MOST_WORKERS) {
        fail(error, EAGAIN, "%d requests are waiting already, which is the limit; try again later",
             MOST_WORKERS);
        return NULL;
    }
    Worker *worker = worker_start(pool.ws, on_output, error);
    if (!worker)
        return NULL;
    PooledWorker *pooled = g_new(PooledWorker, 1);
    *pooled = (PooledWorker){.worker = worker, .kept_for = kept_for};
    g_ptr_array_add(pool.workers, pooled);
    return pooled;
}

static void call_free(Call *call)
{
    g_clear_handle_id(&call->stall_timer, g_source_remove);
    g_bytes_unref(call->input);
    g_free(call);
}

static void call_return(Call *call, Message *output, const GError *error)
{
    CallSpec spec = call->spec;
    call_free(call);
    spec.returned(spec.data, output, error);
}

static void call_fail(Call *call, const GError *error)
{
    g_autoptr(Message) empty = message_new();
    call_return(call, empty, error);
}

static bool is_older_than(const Call *call, int64_t microseconds)
{
    return g_get_monotonic_time() - call->began > microseconds;
}

static void send_unsent(void)
{
    while (pool.unsent.head) {
        Call *call = g_queue_peek_head(&pool.unsent);
        g_clear_error(&pool.shortage);
        call->pooled = find_or_start_worker(&call->spec, &pool.shortage);
        if (!call->pooled)
            break;
        g_queue_pop_head(&pool.unsent);
        call->pooled->call = call;
        worker_send(call->pooled->worker, call->spec.function, g_steal_pointer(&call->input));
    }
    if (pool.unsent.head && !pool.retry_timer)
        pool.retry_timer = g_timeout_add(RETRY_MS, on_retry_timer, NULL);
}

static void fail_overdue_calls(const GError *shortage)
{
    while (pool.unsent.head && is_older_than(g_queue_peek_head(&pool.unsent), LONGEST_QUEUED_US))
        call_fail(g_queue_pop_head(&pool.unsent), shortage);
}

static gboolean on_retry_timer(void *unused)
{
    pool.retry_timer = 0;
    g_autoptr(GError) shortage = g_steal_pointer(&pool.shortage);
    if (shortage)
        fail_overdue_calls(shortage);
    send_unsent();
    return G_SOURCE_REMOVE;
}

static PooledWorker *find_pooled(const Worker *worker)
{
    FOR_EACH (PooledWorker, pooled, pool.workers)
        if (pooled->worker == worker)
            return pooled;
    g_assert_not_reached();
}

static void on_output(Worker *worker, Message *output)
{
    PooledWorker *pooled = find_pooled(worker);
    Call *call = g_steal_pointer(&pooled->call);
    g_autoptr(GError) error = NULL;
    if (output) {
        error = message_error(output, "error");
        call_return(call, output, error);
    } else {
        remove_worker(pooled);
        fail(&error, EIO, "the process that worked on this has died; try again");
        if (call)
            call_fail(call, error);
    }
    send_unsent();
    /* One more than the idle ones is the worker that the journal keeps. */
    if (pool.workers->len > KEPT_IDLE + 1 && !pool.trim_timer)
        pool.trim_timer = g_timeout_add(TRIM_DELAY_MS, trim_idle_workers, NULL);
}

static gboolean check_for_stall(void *data)
{
    Call *call = data;
    if (!call->pooled || worker_is_blocked(call->pooled->worker))
        call->blocked_samples++;
    else
        call->blocked_samples = 0;
    if (call->blocked_samples < STALLED_SAMPLES && !is_older_than(call, LONGEST_BUSY_US))
        return G_SOURCE_CONTINUE;
    call->stall_timer = 0;
    call->spec.stalled(call->spec.data);
    return G_SOURCE_REMOVE;
}

Call *pool_call(const CallSpec *spec, Message *input)
{
    Call *call = g_new(Call, 1);
    *call = (Call){.spec = *spec, .input = message_pack(input), .began = g_get_monotonic_time()};
    if (spec->stalled)
        call->stall_timer = g_timeout_add(SAMPLE_GAP_MS, check_for_stall, call);
    g_queue_push_tail(&pool.unsent, call);
    send_unsent();
    return call;
}

bool pool_abandon(Call *call)
{
    if (!call->pooled)
        g_queue_remove(&pool.unsent, call);
    else if (worker_forbid_job(call->pooled->worker))
        remove_worker(call->pooled);
    else
        return false;
    call_free(call);
    return true;
}
