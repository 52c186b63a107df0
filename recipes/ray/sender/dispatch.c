#include "recipes/ray/sender/dispatch.h"

#include "core/ray/cipher.h"
#include "recipes/ray/merlin/cluster.h"
#include "recipes/ray/sender/follow.h"
#include "recipes/ray/sender/start.h"

#define LARGEST_BATCH 100
#define MOST_BATCHES 128 /* of a lane, at once */
#define SHORTEST_NAP_MS 100
#define LONGEST_NAP_MS 2000
#define SHARED_USE 0.01 /* the node's own queue and locks keep commands out of each other's way */
#define NAPS_PER_AGE 20
#define NAP_PER_BATCH_MS 200 /* each look costs Ray's head some milliseconds */

/* The tasks that need the same kind of node. */
typedef struct {
    const RayTask *example;
    GPtrArray *waiting;
    bool has_needs; /* a node that it can use has been found */
    RayNeeds needs; /* of each batch */
    guint width;    /* how many batches it may have at once */
    guint size;     /* how many tasks a batch gets; 0 until they are dealt */
    guint running;  /* how many batches it has now */
} Lane;

typedef struct {
    RaySession session;
    GPtrArray *tasks;
    GPtrArray *lanes;
    GPtrArray *batches;
} Dispatch;

static void lane_free(void *data)
{
    Lane *lane = data;
    g_ptr_array_unref(lane->waiting);
    g_free(lane);
}

static bool need_the_same_node(const RayTask *a, const RayTask *b)
{
    return a->whole_node == b->whole_node && a->in_checkout == b->in_checkout &&
           g_strv_equal(list_words(a->resources), list_words(b->resources));
}

static Lane *lane_of(Dispatch *dispatch, const RayTask *task)
{
    FOR_EACH (Lane, lane, dispatch->lanes)
        if (need_the_same_node(lane->example, task))
            return lane;
    Lane *lane = g_new(Lane, 1);
    *lane = (Lane){.example = task, .waiting = g_ptr_array_new()};
    g_ptr_array_add(dispatch->lanes, lane);
    return lane;
}

/* The nodes that have some resource. */
typedef struct {
    guint nodes;
    guint cpus;      /* of them all */
    guint most_cpus; /* of any one */
} Capacity;

static Capacity capacity_for(const GPtrArray *nodes, const char *resource)
{
    Capacity capacity = {0};
    FOR_EACH (const RayNode, node, nodes) {
        if (ray_node_amount(node, resource) < 1)
            continue;
        guint cpus = (guint)ray_node_amount(node, "CPU");
        capacity.nodes++;
        capacity.cpus += cpus;
        capacity.most_cpus = MAX(capacity.most_cpus, cpus);
    }
    return capacity;
}

/* A measurement of a node has all its CPUs. Work in a checkout has none: it may wait there for a
 * build tree that a compile holds, whose batch would then wait for the CPU. */
static guint cpus_for(const RayTask *task, const Capacity *capacity)
{
    if (task->in_checkout)
        return 0;
    return task->whole_node ? capacity->most_cpus : MIN(capacity->most_cpus, 1);
}

/* False if no node has the resource, which must last as long as the lane. */
static bool use_resource(Lane *lane, const GPtrArray *nodes, const char *resource)
{
    Capacity capacity = capacity_for(nodes, resource);
    if (!capacity.nodes)
        return false;
    const RayTask *task = lane->example;
    lane->needs = (RayNeeds){.cpus = cpus_for(task, &capacity)};
    if (task->resources->len) {
        bool is_shared = task->in_checkout || streq(resource, NODE_ANY_RESOURCE);
        lane->needs.resource = resource;
        lane->needs.amount = is_shared ? SHARED_USE : 1;
    }
    bool goes_in_turn = task->resources->len || task->whole_node;
    lane->width = goes_in_turn ? 1 : MIN(capacity.cpus, MOST_BATCHES);
    return true;
}

static bool choose_needs(Lane *lane, const GPtrArray *nodes, GError **error)
{
    const List *resources = lane->example->resources;
    if (!resources->len)
        return use_resource(lane, nodes, "CPU") ||
               fail(error, ENODEV, "no node of the Ray cluster has a CPU; add a worker");
    FOR_EACH (const char, resource, resources)
        if (use_resource(lane, nodes, resource))
            return true;
    if (use_resource(lane, nodes, NODE_ANY_RESOURCE))
        return true;
    const char *wanted = resources->pdata[0];
    return fail(error, ENODEV,
                "no node of the Ray cluster has the resource %s; on the machine that has it, add "
                "--resources '{\"%s\": 1}' to `ray start`",
                wanted, wanted);
}

/* The sum of the position's digits in base `width`, modulo that. Unlike dealing in turn, this gives
 * no hand all the slow values of a sweep's axis. */
static guint hand_of(guint position, guint width)
{
    if (width == 1)
        return 0;
    guint sum = 0;
    for (guint rest = position; rest; rest /= width)
        sum += rest % width;
    return sum % width;
}

/* Orders the waiting tasks as `width` hands, one after another, and makes a batch one hand. */
static void deal(Lane *lane)
{
    g_autoptr(GPtrArray) given = lane->waiting;
    lane->size = MIN((given->len + lane->width - 1) / lane->width, LARGEST_BATCH);
    lane->waiting = g_ptr_array_new();
    for (guint hand = 0; hand < lane->width; hand++)
        FOR_EACH (RayTask, task, given)
            if (hand_of(task_index, lane->width) == hand)
                g_ptr_array_add(lane->waiting, task);
}

/* In a job that is being stopped, the cause is only that stop, and the tasks get no end. */
static void fail_all(Dispatch *dispatch, GPtrArray *tasks, const GError *cause)
{
    if (!step_check_stop(NULL))
        return;
    FOR_EACH (RayTask, task, tasks)
        session_fail_task(&dispatch->session, task, 1, cause->message);
}

/* If Ray does not list its nodes, a lane keeps the needs that it had. */
static void fit_lane(Dispatch *dispatch, Lane *lane, GPtrArray **nodes)
{
    g_autoptr(GError) cause = NULL;
    if (!*nodes)
        *nodes = ray_nodes(dispatch->session.ray, &cause);
    if (*nodes)
        lane->has_needs = choose_needs(lane, *nodes, &cause);
    if (!lane->has_needs) {
        fail_all(dispatch, lane->waiting, cause);
        g_ptr_array_set_size(lane->waiting, 0);
    } else if (!lane->size) {
        deal(lane);
    }
}

/* The lanes are fitted to the nodes before each round of sending, since a batch for a node that has
 * gone would wait for ever. */
static void fit_lanes(Dispatch *dispatch)
{
    g_autoptr(GPtrArray) nodes = NULL;
    FOR_EACH (Lane, lane, dispatch->lanes) {
        bool is_full = lane->has_needs && lane->running >= lane->width;
        if (lane->waiting->len && !is_full)
            fit_lane(dispatch, lane, &nodes);
    }
}

static void open_lanes(Dispatch *dispatch)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(GPtrArray) unsent = g_ptr_array_new();
    g_ptr_array_extend(unsent, dispatch->tasks, NULL, NULL);
    if (ray_batches_pick_up(&dispatch->session, unsent, dispatch->batches, &cause)) {
        FOR_EACH (RayTask, task, unsent)
            g_ptr_array_add(lane_of(dispatch, task)->waiting, task);
    } else {
        fail_all(dispatch, unsent, cause);
    }
    FOR_EACH (const RayBatch, batch, dispatch->batches)
        lane_of(dispatch, batch->example)->running++;
}

/* A task whose job has been cancelled meanwhile is dropped. */
static void send_next(Dispatch *dispatch, Lane *lane)
{
    g_autoptr(GPtrArray) tasks = g_ptr_array_new();
    while (lane->waiting->len && tasks->len < lane->size) {
        RayTask *task = g_ptr_array_steal_index(lane->waiting, 0);
        if (store_is_active(dispatch->session.step->plan->ws, task->job))
            g_ptr_array_add(tasks, task);
        else
            task->state = TASK_ENDED;
    }
    if (!tasks->len)
        return;
    g_autoptr(GError) cause = NULL;
    RayBatch *batch = ray_batch_send(&dispatch->session, tasks, &lane->needs, &cause);
    if (!batch) {
        fail_all(dispatch, tasks, cause);
        return;
    }
    g_ptr_array_add(dispatch->batches, batch);
    lane->running++;
}

static void fill_lanes(Dispatch *dispatch)
{
    fit_lanes(dispatch);
    FOR_EACH (Lane, lane, dispatch->lanes)
        while (lane->waiting->len && lane->running < lane->width && step_check_stop(NULL))
            send_next(dispatch, lane);
}

/* The tasks that a batch has not ended by the time that it is over go back into their lane. */
static void follow_batches(Dispatch *dispatch)
{
    for (guint i = dispatch->batches->len; i--;) {
        RayBatch *batch = dispatch->batches->pdata[i];
        if (ray_batch_follow(batch))
            continue;
        Lane *lane = lane_of(dispatch, batch->example);
        FOR_EACH (RayTask, task, batch->tasks)
            if (task->state != TASK_ENDED)
                g_ptr_array_add(lane->waiting, task);
        lane->running--;
        g_ptr_array_remove_index(dispatch->batches, i);
    }
}

static void show_progress(const Dispatch *dispatch)
{
    guint ended = 0;
    FOR_EACH (const RayTask, task, dispatch->tasks)
        ended += task->state == TASK_ENDED;
    if (dispatch->session.step->plan->children->len)
        step_progress(dispatch->session.step, "%u of %u back from Ray, in %u batches now", ended,
                      dispatch->tasks->len, dispatch->batches->len);
}

/* A job that has taken long, or has many batches, looks at them less often. */
static int nap_ms(const Dispatch *dispatch, int64_t began)
{
    int64_t for_age = (g_get_monotonic_time() - began) / 1000 / NAPS_PER_AGE;
    int64_t for_batches = (int64_t)(dispatch->batches->len - 1) * NAP_PER_BATCH_MS;
    int64_t nap = MAX(for_age, for_batches);
    return (int)CLAMP(nap, SHORTEST_NAP_MS, LONGEST_NAP_MS);
}

static bool send_and_follow(Dispatch *dispatch, GError **error)
{
    int64_t began = g_get_monotonic_time();
    for (;;) {
        fill_lanes(dispatch);
        if (!dispatch->batches->len)
            return step_check_stop(error);
        show_progress(dispatch);
        if (!step_poll(NULL, 0, nap_ms(dispatch, began), error))
            return false;
        follow_batches(dispatch);
    }
}

/* At a shutdown the batches go on, for a retry to pick up. */
static bool stop_if_cancelled(Step *step, GError **error)
{
    const Dispatch *dispatch = step->data;
    if (job_was_cancelled(step->plan->job))
        ray_batches_stop(dispatch->batches);
    return true;
}

static bool open_session(RaySession *session, GError **error)
{
    const Plan *plan = session->step->plan;
    session->variables = ray_variables(plan->ws, NULL, error);
    if (!session->variables)
        return false;
    session->secret = cipher_secret(plan->ws, error);
    if (!session->secret)
        return false;
    session->ray = cluster_open(plan->args, error);
    return session->ray && ray_check_serves_files(session->ray, error);
}

static void dispatch_clear(Dispatch *dispatch)
{
    g_ptr_array_unref(dispatch->batches);
    g_ptr_array_unref(dispatch->lanes);
    g_clear_pointer(&dispatch->session.ray, ray_free);
    g_free(dispatch->session.secret);
    json_decref(dispatch->session.variables);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Dispatch, dispatch_clear)

bool dispatch_tasks(Step *step, GPtrArray *tasks, const TaskListener *listener, GError **error)
{
    g_auto(Dispatch) dispatch = {
        .session = {.step = step, .listener = listener},
        .tasks = tasks,
        .lanes = g_ptr_array_new_with_free_func(lane_free),
        .batches = g_ptr_array_new_with_free_func((GDestroyNotify)ray_batch_free),
    };
    g_autoptr(GError) cause = NULL;
    if (open_session(&dispatch.session, &cause))
        open_lanes(&dispatch);
    else
        fail_all(&dispatch, tasks, cause);
    if (send_and_follow(&dispatch, error))
        return true;
    step_despite_stop(&(Step){.plan = step->plan, .data = &dispatch}, stop_if_cancelled);
    return false;
}
