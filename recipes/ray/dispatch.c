#include "recipes/ray/dispatch.h"

#include "core/base/text.h"
#include "core/ray/cipher.h"
#include "core/ray/cluster.h"
#include "recipes/ray/batch.h"

#define LARGEST_BATCH 100
#define MOST_BATCHES 128 /* of a lane, at once */
#define SHORTEST_NAP_MS 100
#define LONGEST_NAP_MS 2000
#define SHARED_USE 0.01 /* the node's own queue and locks keep commands out of each other's way */
#define NAPS_PER_AGE 20
#define NAP_PER_BATCH_MS 200 /* each look costs Ray's head some milliseconds */

/* The tasks that need the same kind of node. */
typedef struct {
    const Task *example;
    GPtrArray *waiting;
    Json *needs; /* fields of a submission */
    guint width; /* batches at once */
    guint size;
    guint running;
} Lane;

typedef struct {
    Courier courier;
    GPtrArray *tasks;
    GPtrArray *lanes;
    GPtrArray *batches;
} Dispatch;

static void lane_free(void *data)
{
    Lane *lane = data;
    g_ptr_array_unref(lane->waiting);
    json_decref(lane->needs);
    g_free(lane);
}

static Lane *lane_of(Dispatch *dispatch, const Task *task)
{
    FOR_EACH (Lane, lane, dispatch->lanes)
        if (lane->example->whole_node == task->whole_node &&
            lane->example->in_checkout == task->in_checkout &&
            g_strv_equal(list_words(lane->example->resources), list_words(task->resources)))
            return lane;
    Lane *lane = g_memdup2(&(Lane){task, g_ptr_array_new()}, sizeof *lane);
    g_ptr_array_add(dispatch->lanes, lane);
    return lane;
}

typedef struct {
    guint nodes, cpus, most_cpus;
} Supply;

static Supply supply_of(const Json *nodes, const char *resource)
{
    Supply supply = {0};
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        const Json *node = json_array_get(nodes, i);
        guint cpus = (guint)ray_node_amount(node, "CPU");
        if (ray_node_amount(node, resource) >= 1)
            supply = (Supply){supply.nodes + 1, supply.cpus + cpus, MAX(supply.most_cpus, cpus)};
    }
    return supply;
}

/* A measurement of a node has all its CPUs. Work in a checkout has none: it may wait there for a
 * build tree that a compile holds, whose batch would then wait for the CPU. */
static guint cpus_for(const Task *task, const Supply *supply)
{
    if (task->in_checkout)
        return 0;
    return task->whole_node ? supply->most_cpus : MIN(supply->most_cpus, 1);
}

/* A device's runs go one after another. */
static bool choose_needs(Lane *lane, const Json *nodes, GError **error)
{
    const Task *task = lane->example;
    json_decref(g_steal_pointer(&lane->needs));
    g_autoptr(List) resources = list_of(list_words(task->resources));
    list_add(resources, resources->len ? CLUSTER_ANY_RESOURCE : "CPU");
    FOR_EACH (const char, resource, resources) {
        Supply supply = supply_of(nodes, resource);
        if (!supply.nodes)
            continue;
        bool is_shared = task->in_checkout || streq(resource, CLUSTER_ANY_RESOURCE);
        lane->width = task->resources->len || task->whole_node ? 1 : MIN(supply.cpus, MOST_BATCHES);
        lane->needs = json_pack("{si}", "entrypoint_num_cpus", cpus_for(task, &supply));
        if (task->resources->len)
            json_object_set_new(lane->needs, "entrypoint_resources",
                                json_pack("{sf}", resource, is_shared ? SHARED_USE : 1.0));
        return true;
    }
    const char *wanted = array_item(task->resources, 0);
    if (!wanted)
        return fail(error, ENODEV, "no node of the Ray cluster has a CPU; add a worker");
    return fail(error, ENODEV,
                "no node of the Ray cluster has the resource %s; on the machine that has it, add "
                "--resources '{\"%s\": 1}' to `ray start`",
                wanted, wanted);
}

/* Deals the tasks into `width` stretches by the sum of their place's digits. Unlike dealing in
 * turn, that gives none all the slow values of an axis. */
static void deal(Lane *lane)
{
    g_autoptr(GPtrArray) given = lane->waiting;
    lane->waiting = g_ptr_array_new();
    for (guint hand = 0; hand < lane->width; hand++) {
        FOR_EACH (Task, task, given) {
            guint sum = 0;
            for (guint rest = task_index; rest && lane->width > 1; rest /= lane->width)
                sum += rest;
            if (sum % lane->width == hand)
                g_ptr_array_add(lane->waiting, task);
        }
    }
    lane->size = MIN((given->len + lane->width - 1) / lane->width, LARGEST_BATCH);
}

static void fail_all(Dispatch *dispatch, GPtrArray *tasks, const GError *cause)
{
    FOR_EACH (Task, task, step_check_stop(NULL) ? tasks : NULL)
        courier_end(&dispatch->courier, task, 1, cause->message);
}

/* Before each round of sending, since a batch for a node that has gone would wait for ever. */
static void fit_lanes(Dispatch *dispatch)
{
    g_autoptr(Json) nodes = NULL;
    FOR_EACH (Lane, lane, dispatch->lanes) {
        g_autoptr(GError) cause = NULL;
        if (!lane->waiting->len || (lane->needs && lane->running >= lane->width))
            continue;
        if (nodes || (nodes = ray_nodes(dispatch->courier.ray, &cause)))
            choose_needs(lane, nodes, &cause);
        if (!lane->needs) {
            fail_all(dispatch, lane->waiting, cause);
            g_ptr_array_set_size(lane->waiting, 0);
        } else if (!lane->size) {
            deal(lane);
        }
    }
}

static void open_lanes(Dispatch *dispatch)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(GPtrArray) rest = g_ptr_array_new();
    g_ptr_array_extend(rest, dispatch->tasks, NULL, NULL);
    if (!batches_pick_up(&dispatch->courier, rest, dispatch->batches, &cause))
        fail_all(dispatch, rest, cause);
    FOR_EACH (Task, task, cause ? NULL : rest)
        g_ptr_array_add(lane_of(dispatch, task)->waiting, task);
    FOR_EACH (const RayBatch, batch, dispatch->batches)
        lane_of(dispatch, batch->example)->running++;
}

static void send_next(Dispatch *dispatch, Lane *lane)
{
    g_autoptr(GPtrArray) tasks = g_ptr_array_new();
    g_autoptr(GError) cause = NULL;
    while (lane->waiting->len && tasks->len < lane->size) {
        Task *task = g_ptr_array_steal_index(lane->waiting, 0);
        if (store_is_active(dispatch->courier.step->plan->ws, task->job))
            g_ptr_array_add(tasks, task);
        else
            task->state = TASK_ENDED;
    }
    RayBatch *batch = tasks->len ? batch_send(&dispatch->courier, tasks, lane->needs, &cause) : NULL;
    if (batch) {
        g_ptr_array_add(dispatch->batches, batch);
        lane->running++;
    } else if (cause) {
        fail_all(dispatch, tasks, cause);
    }
}

/* What a batch that is over has not ended goes back into line. */
static void follow_batches(Dispatch *dispatch)
{
    for (guint i = dispatch->batches->len; i--;) {
        RayBatch *batch = dispatch->batches->pdata[i];
        if (batch_follow(batch))
            continue;
        Lane *lane = lane_of(dispatch, batch->example);
        FOR_EACH (Task, task, batch->tasks)
            if (task->state != TASK_ENDED)
                g_ptr_array_add(lane->waiting, task);
        lane->running--;
        g_ptr_array_remove_index(dispatch->batches, i);
    }
}

static void show_progress(const Dispatch *dispatch)
{
    guint ended = 0;
    FOR_EACH (const Task, task, dispatch->tasks)
        ended += task->state == TASK_ENDED;
    if (dispatch->courier.step->plan->children->len)
        step_progress(dispatch->courier.step, "%u of %u back from Ray, in %u batches now", ended,
                      dispatch->tasks->len, dispatch->batches->len);
}

static bool run_lanes(Dispatch *dispatch, GError **error)
{
    int64_t began = g_get_monotonic_time();
    for (;;) {
        fit_lanes(dispatch);
        FOR_EACH (Lane, lane, dispatch->lanes)
            while (lane->waiting->len && lane->running < lane->width && step_check_stop(NULL))
                send_next(dispatch, lane);
        if (!dispatch->batches->len)
            return step_check_stop(error);
        show_progress(dispatch);
        int64_t nap_ms = MAX((g_get_monotonic_time() - began) / 1000 / NAPS_PER_AGE,
                             (int64_t)(dispatch->batches->len - 1) * NAP_PER_BATCH_MS);
        if (!step_poll(NULL, 0, (int)CLAMP(nap_ms, SHORTEST_NAP_MS, LONGEST_NAP_MS), error))
            return false;
        follow_batches(dispatch);
    }
}

/* At a shutdown the batches go on, for a retry to pick up. */
static bool stop_if_cancelled(Step *step, GError **error)
{
    const Dispatch *dispatch = step->data;
    Job *job = step->plan->job;
    if (job_reload(job, NULL) && json_object_get(job->record, "cancel"))
        batches_stop(dispatch->batches);
    return true;
}

bool dispatch_tasks(Step *step, GPtrArray *tasks, HearFunc hear, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(GPtrArray) lanes = g_ptr_array_new_with_free_func(lane_free);
    g_autoptr(GPtrArray) batches = g_ptr_array_new_with_free_func((GDestroyNotify)batch_free);
    g_autoptr(Json) variables = ray_variables(step->plan->ws, NULL, &cause);
    g_autofree char *secret = variables ? cipher_secret(step->plan->ws, &cause) : NULL;
    g_autoptr(Ray) ray = secret ? cluster_open(step->plan->args, &cause) : NULL;
    Dispatch dispatch = {.courier = {.step = step,
                                     .ray = ray,
                                     .variables = variables,
                                     .secret = secret,
                                     .hear = hear},
                         .tasks = tasks,
                         .lanes = lanes,
                         .batches = batches};
    if (ray && ray_check_serves_files(ray, &cause))
        open_lanes(&dispatch);
    else
        fail_all(&dispatch, tasks, cause);
    if (run_lanes(&dispatch, error))
        return true;
    step_despite_stop(&(Step){step->plan, .data = &dispatch}, stop_if_cancelled);
    return false;
}
