#include "recipes/ray/sender/start.h"

#include "core/ray/cipher.h"
#include "core/ray/pieces.h"

#include <sys/resource.h>

static void announce(const RayBatch *batch)
{
    step_record_extension(batch->session->step, "ray_jobs", json_pack("[s]", batch->id));
    ray_batch_show_activity(batch, WAITING_PREFIX "for a Ray node");
}

static GString *list_orders(const RayBatch *batch, GError **error)
{
    g_autofree char *public_key = cipher_public_key(batch->session->secret, error);
    if (!public_key)
        return NULL;
    Sender sender = {.public_key = public_key,
                     .variables = batch->session->variables,
                     .niceness = getpriority(PRIO_PROCESS, 0),
                     .umask = batch->plan->job->record.umask};
    g_autoptr(List) orders = list_new();
    FOR_EACH (const RayTask, task, batch->tasks)
        list_add(orders, task->order);
    return order_list_text(&sender, list_words(orders));
}

/* The key is the same for each batch that goes to a cluster, so that an input goes there once. */
static Hash key_of_inputs(const RaySession *session)
{
    g_autofree char *text =
        g_strconcat("inputs ", session->ray->address, " ", session->secret, NULL);
    return hash_text(text);
}

/* Sends the tasks' files and the list of orders, and gives the URIs of their packages. */
static List *send_files(const RayBatch *batch, const GString *orders, const Hash *key,
                        GError **error)
{
    g_autofree char *path = job_path(batch->plan->job, ".orders");
    g_autoptr(GArray) files = g_array_new(FALSE, FALSE, sizeof(Member));
    FOR_EACH (const RayTask, task, batch->tasks)
        g_array_append_vals(files, task->files->data, task->files->len);
    Member list = {.path = path, .hash = hash_text(orders->str), .size = (int64_t)orders->len};
    g_array_append_val(files, list);

    List *uris = NULL;
    if (file_remove_tree(path, error) && file_create(path, orders->str, orders->len, 0600, error))
        uris = pieces_send(batch->session->ray, key->hex, files, error);
    unlink(path);
    return uris;
}

/* All of the cluster's users see the metadata, so it has no word of the command but its name. */
static Json *new_metadata(const RayBatch *batch, const Hash *key)
{
    Json *metadata = json_object();
    json_set_text(metadata, "command", batch->plan->args->op->name);
    json_set_text(metadata, "user", g_get_user_name());
    json_set_text(metadata, PIECES_KEY_FIELD, key->hex);
    return metadata;
}

/* After a reply that went missing the job may exist, and following it will tell. */
static bool may_have_arrived(const GError *cause)
{
    return cause->code == ECONNRESET || cause->code == ETIMEDOUT || cause->code == ECANCELED;
}

static bool submit(const RayBatch *batch, const RayNeeds *needs, GError **error)
{
    g_autoptr(GString) orders = list_orders(batch, error);
    if (!orders)
        return false;
    Hash key = key_of_inputs(batch->session);
    g_autoptr(List) packages = send_files(batch, orders, &key, error);
    if (!packages || !ray_batch_record_unsettled(batch, error))
        return false;

    Hash orders_hash = hash_text(orders->str);
    g_autofree char *entrypoint =
        g_strdup_printf(ENTRYPOINT "work " MERLINFS_VERSION " %s %s", batch->id, orders_hash.hex);
    g_autoptr(Json) metadata = new_metadata(batch, &key);
    RaySubmission submission = {.id = batch->id,
                                .entrypoint = entrypoint,
                                .py_modules = list_words(packages),
                                .metadata = metadata,
                                .needs = needs};
    g_autoptr(GError) cause = NULL;
    if (ray_submit(batch->session->ray, &submission, &cause) || may_have_arrived(cause))
        return true;
    return fail_with(error, &cause);
}

RayBatch *ray_batch_send(const RaySession *session, GPtrArray *tasks, const RayNeeds *needs,
                         GError **error)
{
    g_autofree char *random = cipher_random_hex(16);
    g_autofree char *id =
        g_strdup_printf(BATCH_PREFIX JOB_ID "-%s", session->step->plan->job->id, random);
    g_autoptr(RayBatch) batch = ray_batch_new(session, id);
    FOR_EACH (RayTask, task, tasks) {
        task->state = TASK_WAITING;
        g_ptr_array_add(batch->tasks, task);
    }
    batch->example = tasks->pdata[0];
    ray_batch_show_activity(batch, WAITING_PREFIX "for its inputs to reach Ray");
    if (!submit(batch, needs, error))
        return NULL;
    announce(batch);
    return g_steal_pointer(&batch);
}

/* The UNSETTLED of this job and of the tries before it. The latest word on a batch counts. */
static Json *unsettled_batches(const Job *job)
{
    g_autoptr(Job) earlier = job_load(job->ws, job->record.retry_of, NULL);
    Json *all = earlier ? unsettled_batches(earlier) : json_object();
    json_object_update(all, record_extension(&job->record, UNSETTLED));
    return all;
}

static bool was_lost(Workspace *ws, JobId id)
{
    g_autoptr(Job) job = job_load(ws, id, NULL);
    return job && job->state == JOB_LOST;
}

/* Takes the task that equals an earlier try's out of `tasks`; NULL if there is none. */
static RayTask *take_equal_task(const Plan *plan, const Json *earlier, GPtrArray *tasks)
{
    JobId job = json_integer_value(json_array_get(earlier, 0));
    const char *digest = json_string_value(json_array_get(earlier, 1));
    /* A child that was not lost has had its end, which a retry must not get again. */
    if (plan->children->len && !was_lost(plan->ws, job))
        return NULL;
    FOR_EACH (RayTask, task, tasks)
        if (streq(task->digest.hex, digest))
            return g_ptr_array_steal_index(tasks, task_index);
    return NULL;
}

static void take_over_tasks(RayBatch *batch, const Json *earlier_tasks, GPtrArray *tasks)
{
    static RayTask placeholder = {.state = TASK_ENDED};
    for (size_t i = 0; i < json_array_size(earlier_tasks); i++) {
        RayTask *task = take_equal_task(batch->plan, json_array_get(earlier_tasks, i), tasks);
        if (task)
            batch->example = task;
        g_ptr_array_add(batch->tasks, task ? task : &placeholder);
    }
}

/* Stops the batch, and gives NULL, if it has none of the tasks. */
static RayBatch *pick_up(const RaySession *session, const char *id, const RayJob *job,
                         const Json *earlier_tasks, GPtrArray *tasks)
{
    g_autoptr(RayBatch) batch = ray_batch_new(session, id);
    take_over_tasks(batch, earlier_tasks, tasks);
    ray_batch_note_node(batch, job);
    if (!batch->example) {
        bool was_running = false;
        ray_job_stop(session->ray, id, &was_running, NULL);
        ray_batch_discard_report(batch);
        return NULL;
    }
    step_log(session->step, "# picking up the Ray job %s", id);
    ray_batch_record_unsettled(batch, NULL);
    announce(batch);
    return g_steal_pointer(&batch);
}

bool ray_batches_pick_up(const RaySession *session, GPtrArray *tasks, GPtrArray *batches,
                         GError **error)
{
    g_autoptr(Json) unsettled = unsettled_batches(session->step->plan->job);
    const char *id = NULL;
    Json *earlier_tasks = NULL;
    json_object_foreach (unsettled, id, earlier_tasks) {
        if (!json_is_array(earlier_tasks))
            continue;
        g_autoptr(GError) cause = NULL;
        g_autoptr(RayJob) job = ray_job(session->ray, id, &cause);
        if (!job && cause->code != ENOENT)
            return fail_with(error, &cause);
        if (!job || job->status == RAY_JOB_FAILED || job->status == RAY_JOB_STOPPED)
            continue;
        RayBatch *batch = pick_up(session, id, job, earlier_tasks, tasks);
        if (batch)
            g_ptr_array_add(batches, batch);
    }
    return true;
}
