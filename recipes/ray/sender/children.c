#include "recipes/ray/sender/children.h"

#include "core/runner/control.h"
#include "recipes/ray/sender/dispatch.h"
#include "recipes/ray/sender/event_file.h"
#include "recipes/ray/sender/remote_job.h"
#include "targets/compile/key.h"

static void pass_to_child(RayTask *task, const TaskEvent *event, void *ws)
{
    bool is_first = !task->has_event_file;
    event_file_append(ws, task, event);
    if (is_first)
        job_release(ws, task->job);
}

static bool is_cached_compile(const Plan *plan, const Work *work)
{
    if (!work->compilation || work->backend)
        return false;
    g_autoptr(Json) entries = key_look_up(plan, work->compilation);
    return entries != NULL;
}

/* NULL for a child that goes on by itself: as a parent, from the cache, or to report its mistake.
 */
static RayTask *task_for(Step *step, const Child *child)
{
    g_autoptr(Plan) plan = plan_make(child->args, NULL, NULL);
    if (!plan || plan->children->len)
        return NULL;
    const Work *work = remote_job_work(plan);
    if (!work || is_cached_compile(plan, work))
        return NULL;
    RayTask *task = ray_task_new(step, plan, work, NULL);
    if (task)
        task->job = child->id;
    return task;
}

static bool send_children(Step *step, GError **error)
{
    Workspace *ws = step->plan->ws;
    g_autoptr(GPtrArray) tasks = g_ptr_array_new_with_free_func((GDestroyNotify)ray_task_free);
    FOR_EACH (const Child, child, step->plan->children) {
        g_autoptr(RayTask) task = child->waits_for_release ? task_for(step, child) : NULL;
        if (!step_check_stop(error))
            return false;
        if (task)
            g_ptr_array_add(tasks, g_steal_pointer(&task));
        else if (child->waits_for_release)
            job_release(ws, child->id);
    }
    if (!tasks->len)
        return true;
    return dispatch_tasks(step, tasks, &(TaskListener){.on_event = pass_to_child, .data = ws},
                          error);
}

static bool can_be_sent_at_once(const Child *child)
{
    const Args *args = child->args;
    if (!arg_given(args, "on") || arg_flag(args, "dry-run"))
        return false;
    if (child->after_previous || arg_given(args, "after"))
        return false;
    /* An OP_ONCE child may turn out to be a job that is already under way. */
    return !(args->op->flags & OP_ONCE);
}

void children_send_together(Plan *plan)
{
    plan->release_children = send_children;
    FOR_EACH (Child, child, plan->children)
        child->waits_for_release = can_be_sent_at_once(child);
}
