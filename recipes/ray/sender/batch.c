#include "recipes/ray/sender/batch.h"

#define SMALL_SHARE 0.001 /* of a resource */

void session_notify(const RaySession *session, RayTask *task, const TaskEvent *event)
{
    if (task->state == TASK_ENDED)
        return;
    if (event->kind == TASK_EVENT_END)
        task->state = TASK_ENDED;
    session->listener->on_event(task, event, session->listener->data);
}

void session_fail_task(const RaySession *session, RayTask *task, int exit_status, const char *why)
{
    g_autoptr(TaskEnd) end = task_end_new(exit_status, why);
    session_notify(session, task, &(TaskEvent){.kind = TASK_EVENT_END, .end = end});
}

RayBatch *ray_batch_new(const RaySession *session, const char *id)
{
    RayBatch *batch = g_new(RayBatch, 1);
    *batch = (RayBatch){.session = session,
                        .plan = session->step->plan,
                        .id = g_strdup(id),
                        .tasks = g_ptr_array_new()};
    return batch;
}

char *ray_batch_directory(const RayBatch *batch)
{
    return job_path(batch->plan->job, batch->id);
}

void ray_batch_free(RayBatch *batch)
{
    g_autofree char *directory = ray_batch_directory(batch);
    file_remove_tree(directory, NULL);
    g_ptr_array_unref(batch->tasks);
    g_free(batch->id);
    g_free(batch->node);
    g_free(batch->node_resource);
    g_free(batch);
}

bool ray_batch_is_own(const RayBatch *batch)
{
    return batch->example->job == batch->plan->job->id;
}

/* A child whose task has not begun is told nothing, since its first event starts its process. */
void ray_batch_show_activity(const RayBatch *batch, const char *text)
{
    TaskEvent event = {.kind = TASK_EVENT_ACTIVITY, .text = text};
    FOR_EACH (RayTask, task, batch->tasks)
        if (task->state == TASK_BEGUN || ray_batch_is_own(batch))
            session_notify(batch->session, task, &event);
}

void ray_batch_note_node(RayBatch *batch, const RayJob *job)
{
    if (batch->node || !job->node_id)
        return;
    batch->node = g_strdup(job->node_id);
    batch->has_cpus = job->cpus > 0;
    if (!job->agent_address)
        return;
    g_autoptr(GUri) agent = g_uri_parse(job->agent_address, G_URI_FLAGS_NONE, NULL);
    if (agent)
        batch->node_resource = g_strconcat("node:", g_uri_get_host(agent), NULL);
}

/* Only a job can remove a file on a node. Its share of a CPU keeps it off the node while that is
 * being measured. */
void ray_batch_discard_report(const RayBatch *batch)
{
    if (!batch->node_resource)
        return;
    g_autofree char *id = g_strconcat("discard-", batch->id, NULL);
    g_autofree char *entrypoint = g_strconcat(ENTRYPOINT "discard ", batch->id, NULL);
    RayNeeds needs = {.cpus = batch->has_cpus ? SMALL_SHARE : 0,
                      .resource = batch->node_resource,
                      .amount = SMALL_SHARE};
    RaySubmission submission = {.id = id, .entrypoint = entrypoint, .needs = &needs};
    ray_submit(batch->session->ray, &submission, NULL);
}

bool ray_batch_record_unsettled(const RayBatch *batch, GError **error)
{
    Json *tasks = json_array();
    FOR_EACH (const RayTask, task, batch->tasks)
        json_array_append_new(tasks, json_pack("[Is]", (json_int_t)task->job, task->digest.hex));
    g_autoptr(Json) by_batch = json_pack("{so}", batch->id, tasks);
    JobChange change = {.extension = {.name = UNSETTLED, .value = by_batch}};
    return job_update(batch->plan->job, &change, error);
}

void ray_batch_record_settled(const RayBatch *batch)
{
    step_record_extension(batch->session->step, UNSETTLED, json_pack("{sn}", batch->id));
}
