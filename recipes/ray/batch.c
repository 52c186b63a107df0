#include "recipes/ray/batch.h"

#include "core/base/text.h"
#include "core/ray/cipher.h"
#include "core/ray/cluster.h"
#include "recipes/ray/inbox.h"
#include "recipes/ray/outbox.h"

#include <sys/resource.h>

/* In a job's record, by batch: [job, digest] of each task, or null once its end is known. */
#define UNSETTLED "ray_unsettled"

#define STATUS_GAP_US 2000000
#define DEFAULT_PATIENCE_S 600
#define STOP_PATIENCE_S 10
#define STOP_NAP_MS 100
#define NOT_FOUND_STATUS 127
#define FETCH_TRIES 3
#define SMALL_SHARE 0.001
#define ENTRYPOINT "exec \"${" CLUSTER_PROGRAM_VARIABLE ":-merlinfs}\" ray "

G_DEFINE_AUTOPTR_CLEANUP_FUNC(RayBatch, batch_free)

static Plan *plan_of(const RayBatch *batch)
{
    return batch->courier->step->plan;
}

static char *inbox_directory(const RayBatch *batch)
{
    return job_path(plan_of(batch)->job, batch->id);
}

void batch_free(RayBatch *batch)
{
    g_autofree char *inbox = inbox_directory(batch);
    file_remove_tree(inbox, NULL);
    g_ptr_array_unref(batch->tasks);
    json_decref(batch->on_its_node);
    g_free(batch->id);
    g_free(batch->node);
    g_free(batch);
}

static void pass_on(const Courier *courier, Task *task, Json *event)
{
    g_autoptr(Json) owned = event;
    if (task->state == TASK_ENDED)
        return;
    if (json_object_get(owned, "end"))
        task->state = TASK_ENDED;
    courier->hear(courier->step, task, owned);
}

void courier_end(const Courier *courier, Task *task, int exit_status, const char *why)
{
    pass_on(courier, task,
            json_pack("{s{si so}}", "end", "exit", exit_status, "error", json_text(why)));
}

/* The task of the job itself, which is then the only one; NULL in a parent. */
static Task *own_task(const RayBatch *batch)
{
    return batch->example->job == plan_of(batch)->job->id ? batch->example : NULL;
}

static void tell_activity(const RayBatch *batch, const char *text)
{
    FOR_EACH (Task, task, batch->tasks)
        if (task->state == TASK_BEGUN || own_task(batch))
            pass_on(batch->courier, task, json_pack("{so}", "activity", json_text(text)));
}

static bool note_unsettled(const RayBatch *batch, GError **error)
{
    Json *places = json_array();
    FOR_EACH (const Task, task, batch->tasks)
        json_array_append_new(places, json_pack("[Is]", (json_int_t)task->job, task->digest.hex));
    return job_note(plan_of(batch)->job, json_pack("{s{so}}", "+" UNSETTLED, batch->id, places),
                    error);
}

static void settle(const RayBatch *batch)
{
    step_record(batch->courier->step, UNSETTLED, batch->id, json_null());
}

/* Only a job can remove a file on a node. If this one never runs, a later batch does it. */
static void discard_outbox(const RayBatch *batch)
{
    if (!batch->on_its_node)
        return;
    g_autofree char *id = g_strconcat("discard-", batch->id, NULL);
    g_autofree char *entrypoint = g_strconcat(ENTRYPOINT "discard ", batch->id, NULL);
    g_autoptr(Json) submission =
        json_pack("{ss ss}", "submission_id", id, "entrypoint", entrypoint);
    json_object_update(submission, batch->on_its_node);
    ray_submit(batch->courier->ray, submission, NULL);
}

/* A share of a CPU keeps a job off the node while that is being measured. */
static void note_node(RayBatch *batch, const Json *job)
{
    if (batch->node)
        return;
    batch->node = g_strdup(json_get_text(job, "driver_node_id"));
    const char *agent = json_get_text(job, "driver_agent_http_address");
    g_autoptr(GUri) uri = batch->node && agent ? g_uri_parse(agent, G_URI_FLAGS_NONE, NULL) : NULL;
    if (!uri)
        return;
    g_autofree char *resource = g_strconcat("node:", g_uri_get_host(uri), NULL);
    bool has_cpus = json_number_value(json_object_get(job, "entrypoint_num_cpus")) > 0;
    batch->on_its_node = json_pack("{s{sf} sf}", "entrypoint_resources", resource, SMALL_SHARE,
                                   "entrypoint_num_cpus", has_cpus ? SMALL_SHARE : 0.0);
}

/* Of this job and the tries before it. The latest word on a batch counts. */
static Json *unsettled_batches(const Job *job)
{
    g_autoptr(Job) earlier = job_load(job->ws, json_get_int(job->record, "retry_of"), NULL);
    Json *all = earlier ? unsettled_batches(earlier) : json_object();
    json_object_update(all, json_object_get(job->record, UNSETTLED));
    return all;
}

/* A child that was not lost has had its outcome, which a retry must not hear again. */
static Task *take_task_for(const Plan *plan, const Json *place, GPtrArray *tasks)
{
    g_autoptr(Job) earlier = job_load(plan->ws, json_integer_value(json_array_get(place, 0)), NULL);
    bool is_open = !plan->children->len || (earlier && earlier->state == JOB_LOST);
    FOR_EACH (Task, task, is_open ? tasks : NULL)
        if (streq(task->digest.hex, json_string_value(json_array_get(place, 1))))
            return g_ptr_array_steal_index(tasks, task_index);
    return NULL;
}

static void announce(const RayBatch *batch)
{
    step_record_item(batch->courier->step, "ray_jobs", json_text(batch->id));
    tell_activity(batch, "waiting for a Ray node");
}

/* NULL if it has none of the tasks. */
static RayBatch *pick_up(const Courier *courier, const char *id, const Json *job, const Json *places,
                      GPtrArray *tasks)
{
    static Task nobody = {.state = TASK_ENDED};
    g_autoptr(RayBatch) batch =
        g_memdup2(&(RayBatch){courier, g_ptr_array_new(), .id = g_strdup(id)}, sizeof(RayBatch));
    for (size_t i = 0; i < json_array_size(places); i++) {
        Task *task = take_task_for(plan_of(batch), json_array_get(places, i), tasks);
        batch->example = task ? task : batch->example;
        g_ptr_array_add(batch->tasks, task ? task : &nobody);
    }
    note_node(batch, job);
    if (!batch->example) {
        ray_job_stop(courier->ray, id, &batch->withdrawn, NULL);
        discard_outbox(batch);
        return NULL;
    }
    step_log(courier->step, "# picking up the Ray job %s", id);
    note_unsettled(batch, NULL);
    announce(batch);
    return g_steal_pointer(&batch);
}

bool batches_pick_up(const Courier *courier, GPtrArray *tasks, GPtrArray *batches, GError **error)
{
    g_autoptr(Json) unsettled = unsettled_batches(courier->step->plan->job);
    const char *id = NULL;
    Json *places = NULL;
    json_object_foreach (unsettled, id, places) {
        g_autoptr(GError) cause = NULL;
        g_autoptr(Json) job = json_is_array(places) ? ray_job(courier->ray, id, &cause) : NULL;
        if (cause && cause->code != ENOENT)
            return fail_with(error, &cause);
        bool serves =
            job && (!ray_job_has_ended(job) || streq(json_get_text(job, "status"), "SUCCEEDED"));
        RayBatch *batch = serves ? pick_up(courier, id, job, places, tasks) : NULL;
        if (batch)
            g_ptr_array_add(batches, batch);
    }
    return true;
}

/* What holds for all of a batch's tasks; see worker.h. */
static Json *describe_sender(const Courier *courier, GError **error)
{
    g_autofree char *public_key = cipher_public_key(courier->secret, error);
    if (!public_key)
        return NULL;
    return json_pack("{ss sO si sI}", "public_key", public_key, "variables", courier->variables,
                     "niceness", getpriority(PRIO_PROCESS, 0), "umask",
                     (json_int_t)json_get_int(courier->step->plan->job->record, "umask"));
}

static bool add_orders(const RayBatch *batch, const char *path, GArray *files, GError **error)
{
    g_autoptr(Json) sender = describe_sender(batch->courier, error);
    if (!sender)
        return false;
    g_autoptr(GString) orders = g_string_new("{\"sender\":");
    json_append(orders, sender, JSON_COMPACT);
    g_string_append(orders, ",\"orders\":[");
    FOR_EACH (const Task, task, batch->tasks) {
        g_string_append_printf(orders, "%s%s", task_index ? "," : "", task->order);
        g_array_append_vals(files, task->files->data, task->files->len);
    }
    g_string_append(orders, "]}");
    Member member = {
        .path = (char *)path, .hash = hash_text(orders->str), .size = (int64_t)orders->len};
    g_array_append_val(files, member);
    return file_remove_tree(path, error) &&
           file_create(path, orders->str, orders->len, 0600, error);
}

/* The same for each batch that goes to a cluster, so that its inputs go there once. */
static Hash key_of_inputs(const Courier *courier)
{
    g_autofree char *text =
        g_strconcat("inputs ", courier->ray->address, " ", courier->secret, NULL);
    return hash_text(text);
}

/* All of the cluster's users see a submission, so it has no word of the command but its name. */
static Json *new_submission(const RayBatch *batch, Json *needs, GError **error)
{
    g_autofree char *path = job_path(plan_of(batch)->job, ".orders");
    g_autoptr(GArray) files = g_array_new(FALSE, FALSE, sizeof(Member));
    Hash key = key_of_inputs(batch->courier);
    Json *packages = add_orders(batch, path, files, error)
                         ? package_send_pieces(batch->courier->ray, key.hex, files, error)
                         : NULL;
    unlink(path);
    if (!packages)
        return NULL;
    g_autofree char *entrypoint =
        g_strdup_printf(ENTRYPOINT "work " MERLINFS_VERSION " %s %s", batch->id,
                        g_array_index(files, Member, files->len - 1).hash.hex);
    Json *metadata = json_pack("{ss so ss}", "command", plan_of(batch)->args->op->name, "user",
                               json_text(g_get_user_name()), PACKAGE_KEY_FIELD, key.hex);
    Json *submission =
        json_pack("{ss ss s{so} so}", "submission_id", batch->id, "entrypoint", entrypoint,
                  "runtime_env", "py_modules", packages, "metadata", metadata);
    json_object_update(submission, needs);
    return submission;
}

/* After a reply that went missing the job may exist, and following it will tell. */
static bool submit(RayBatch *batch, Json *needs, GError **error)
{
    g_autofree char *random = ray_random_hex(16);
    g_autoptr(GError) cause = NULL;
    batch->id = g_strdup_printf("merlinfs-" JOB_ID "-%s", plan_of(batch)->job->id, random);
    tell_activity(batch, "waiting for its inputs to reach Ray");
    g_autoptr(Json) submission = new_submission(batch, needs, error);
    return submission && note_unsettled(batch, error) &&
           (ray_submit(batch->courier->ray, submission, &cause) || cause->code == ECONNRESET ||
            cause->code == ETIMEDOUT || cause->code == ECANCELED || fail_with(error, &cause));
}

RayBatch *batch_send(const Courier *courier, GPtrArray *tasks, Json *needs, GError **error)
{
    g_autoptr(RayBatch) batch =
        g_memdup2(&(RayBatch){courier, g_ptr_array_ref(tasks), tasks->pdata[0]}, sizeof(RayBatch));
    FOR_EACH (Task, task, tasks)
        task->state = TASK_WAITING;
    if (!submit(batch, needs, error))
        return NULL;
    announce(batch);
    return g_steal_pointer(&batch);
}

static void take_event(RayBatch *batch, Json *event)
{
    Task *task = array_item(batch->tasks, (guint)json_get_int(event, "task"));
    Json *end = json_object_get(event, "end");
    batch->complete |= json_is_true(json_object_get(event, "last"));
    if (batch->complete || !task)
        return;
    task->state = MAX(task->state, TASK_BEGUN);
    if (end)
        json_set_text(end, "ray_job", batch->id);
    pass_on(batch->courier, task, json_incref(event));
}

/* With all the files that its events name, so that after a failure it can simply be read again. */
static Json *fetch_part(const RayBatch *batch, const char *name, GError **error)
{
    const Workspace *ws = plan_of(batch)->ws;
    g_autofree char *directory = inbox_directory(batch);
    Inbox inbox = {.ray = batch->courier->ray,
                   .secret = batch->courier->secret,
                   .node = batch->node,
                   .directory = directory};
    g_autoptr(Json) events = inbox_read_part(&inbox, name, error);
    for (size_t i = 0; i < json_array_size(events); i++) {
        const Json *event = json_array_get(events, i), *end = json_object_get(event, "end");
        const Task *task = array_item(batch->tasks, (guint)json_get_int(event, "task"));
        bool is_awaited = task && task->state != TASK_ENDED && store_is_active(ws, task->job);
        if (end && is_awaited && !inbox_fetch_files(&inbox, end, ws, task->job, error))
            return NULL;
    }
    return g_steal_pointer(&events);
}

static bool read_parts(RayBatch *batch, GError **error)
{
    Ray *ray = batch->courier->ray;
    g_autofree char *glob = outbox_part_glob(batch->id, batch->parts);
    g_autoptr(List) names = ray_node_files(ray, batch->node, glob, error);
    while (names && !batch->complete) {
        g_autofree char *name = outbox_part_name(batch->id, batch->parts);
        g_autofree char *next_glob = outbox_part_glob(batch->id, batch->parts);
        if (!list_has(names, name))
            return streq(glob, next_glob) || read_parts(batch, error);
        g_autoptr(Json) events = fetch_part(batch, name, error);
        if (!events)
            return false;
        batch->parts++;
        batch->damaged = 0;
        batch->asked = g_get_monotonic_time();
        for (size_t i = 0; i < json_array_size(events); i++)
            take_event(batch, json_array_get(events, i));
    }
    return names != NULL;
}

/* With --retries, a parent sends again what had not begun. A job that had retries by itself. */
static void end_rest(const RayBatch *batch, int exit_status, const char *why, bool is_certain)
{
    FOR_EACH (Task, task, batch->tasks)
        if (!is_certain || own_task(batch) || task->state == TASK_BEGUN ||
            task->losses++ >= arg_int(plan_of(batch)->args, "retries"))
            courier_end(batch->courier, task, exit_status, why);
}

static bool is_node_alive(const RayBatch *batch)
{
    g_autoptr(Json) nodes = ray_nodes(batch->courier->ray, NULL);
    for (size_t i = 0; i < json_array_size(nodes); i++)
        if (streq(json_get_text(json_array_get(nodes, i), "node_id"), batch->node))
            return true;
    return !nodes;
}

static char *explain_end(const Json *job)
{
    const char *status = json_get_text(job, "status"), *message = json_get_text(job, "message");
    if (json_get_int(job, "driver_exit_code") == NOT_FOUND_STATUS)
        return g_strdup(
            "its node cannot run merlinfs; install that there, on the PATH of `ray start`");
    if (!streq(status, "FAILED"))
        return g_strdup(streq(status, "STOPPED") ? "someone stopped it in Ray"
                                                 : "its results are no longer on its node");
    const char *ours = message ? strstr(message, "\nmerlinfs: ") : NULL;
    g_autofree char *said = ours ? g_strndup(ours + 1, strcspn(ours + 1, "\n")) : g_strdup(message);
    return text_one_line(said ? said : "Ray gives no reason", 600);
}

/* Ray gives up on a job that has waited 15 minutes for a node; that one never ran. */
static void take_end(const RayBatch *batch, const Json *job)
{
    const char *kind = json_get_text(job, "error_type");
    if (batch->withdrawn || streq(kind, "JOB_SUPERVISOR_ACTOR_START_TIMEOUT"))
        return;
    bool failed =
        streq(kind, "RUNTIME_ENV_SETUP_FAILURE") || json_get_int(job, "driver_exit_code") > 0;
    g_autofree char *cause = explain_end(job);
    g_autofree char *why =
        g_strdup_printf("the Ray job %s %s: %s", batch->id, failed ? "failed" : "was lost", cause);
    end_rest(batch, failed ? 1 : EXIT_LOST, why, true);
}

/* Sets `*over`. Parts are read after the status, so that none is missed at the end. */
static bool look(RayBatch *batch, bool *over, GError **error)
{
    bool asks = !batch->node || batch->silent_since || batch->complete || batch->withdrawn ||
                g_get_monotonic_time() - batch->asked > STATUS_GAP_US;
    g_autoptr(Json) job = asks ? ray_job(batch->courier->ray, batch->id, error) : NULL;
    g_autoptr(GError) cause = NULL;
    if (asks && !job)
        return false;
    batch->asked = asks ? g_get_monotonic_time() : batch->asked;
    note_node(batch, job);
    if (batch->node && !read_parts(batch, &cause) &&
        !(ray_job_has_ended(job) && step_check_stop(NULL) && !is_node_alive(batch)))
        return fail(error, cause->code == ENOENT ? EIO : cause->code, "%s", cause->message);
    *over = true;
    FOR_EACH (const Task, task, batch->tasks)
        *over = *over && task->state == TASK_ENDED;
    if (!*over && (*over = ray_job_has_ended(job)))
        take_end(batch, job);
    return true;
}

static double patience_s(const Workspace *ws)
{
    g_autofree char *setting = workspace_getenv(ws, "MERLINFS_RAY_PATIENCE");
    double seconds = 0;
    return setting && text_parse_duration(setting, &seconds, NULL) ? seconds : DEFAULT_PATIENCE_S;
}

/* Gives whether to go on asking. */
static bool bear_silence(RayBatch *batch, const GError *cause)
{
    int64_t now = g_get_monotonic_time();
    batch->silent_since = batch->silent_since ? batch->silent_since : now;
    bool forgotten = cause->code == ENOENT;
    if (!forgotten &&
        (double)(now - batch->silent_since) / G_USEC_PER_SEC < patience_s(plan_of(batch)->ws)) {
        g_autofree char *activity = g_strconcat("waiting for news: ", cause->message, NULL);
        tell_activity(batch, activity);
        return true;
    }
    g_autofree char *why =
        forgotten
            ? g_strdup_printf("the Ray cluster does not know the job %s, as after a restart "
                              "of its head; retry it",
                              batch->id)
            : g_strdup_printf("%s; the Ray job %s may still run, and a retry%s picks it up",
                              cause->message, batch->id, own_task(batch) ? "" : " of the parent");
    end_rest(batch, EXIT_LOST, why, forgotten);
    return false;
}

/* Ray can only stop all of a batch, so that is how one task is cancelled. Gives whether there is
 * still something to wait for. */
static bool withdraw_if_cancelled(RayBatch *batch)
{
    bool wanted = false, in_the_way = false, was_running = false;
    FOR_EACH (const Task, task, batch->tasks) {
        bool live = task->state != TASK_ENDED && store_is_active(plan_of(batch)->ws, task->job);
        wanted |= live;
        in_the_way |= task->state == TASK_BEGUN && !live;
    }
    if (!batch->withdrawn && (in_the_way || !wanted))
        batch->withdrawn = ray_job_stop(batch->courier->ray, batch->id, &was_running, NULL);
    return wanted || !batch->withdrawn;
}

/* An old Ray reports a failure to read a file as part of that file, so damage may pass. */
static bool bear_damage(RayBatch *batch, const GError *cause)
{
    if (++batch->damaged < FETCH_TRIES)
        return true;
    g_autofree char *why = g_strconcat(cause->message, "; retry it", NULL);
    end_rest(batch, 1, why, false);
    ray_job_stop(batch->courier->ray, batch->id, &batch->withdrawn, NULL);
    return false;
}

bool batch_follow(RayBatch *batch)
{
    g_autoptr(GError) cause = NULL;
    bool over = false;
    if (look(batch, &over, &cause)) {
        if (batch->silent_since)
            tell_activity(batch, batch->node ? "on Ray" : "waiting for a Ray node");
        batch->silent_since = 0;
        over = over || !withdraw_if_cancelled(batch);
    } else if (!step_check_stop(NULL)) {
        return true;
    } else if (cause->code == EBADMSG) {
        over = !bear_damage(batch, cause);
    } else {
        return bear_silence(batch, cause);
    }
    if (over) {
        settle(batch);
        discard_outbox(batch);
    }
    return !over;
}

static void wait_until_stopped(RayBatch *batch, int64_t deadline)
{
    while (g_get_monotonic_time() < deadline) {
        g_autoptr(Json) job = ray_job(batch->courier->ray, batch->id, NULL);
        note_node(batch, job);
        if (!streq(json_get_text(job, "status"), "RUNNING") ||
            !step_poll(NULL, 0, STOP_NAP_MS, NULL))
            return;
    }
}

void batches_stop(GPtrArray *batches)
{
    g_autoptr(GError) cause = NULL;
    FOR_EACH (RayBatch, batch, batches) {
        batch->courier->ray->patience_s = STOP_PATIENCE_S;
        if (cause && cause->code == ENOENT)
            g_clear_error(&cause);
        if (!cause && ray_job_stop(batch->courier->ray, batch->id, &batch->withdrawn, &cause))
            settle(batch);
        else if (cause->code != ENOENT)
            step_log(batch->courier->step, "merlinfs: the Ray job %s may still run: %s", batch->id,
                     cause->message);
    }
    int64_t deadline = g_get_monotonic_time() + (int64_t)STOP_PATIENCE_S * G_USEC_PER_SEC;
    FOR_EACH (RayBatch, batch, batches) {
        if (batch->withdrawn)
            wait_until_stopped(batch, deadline);
        if (!cause)
            discard_outbox(batch);
    }
}
