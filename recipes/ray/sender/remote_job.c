#include "recipes/ray/sender/remote_job.h"

#include "core/base/text.h"
#include "core/store/product.h"
#include "recipes/ray/sender/dispatch.h"
#include "recipes/ray/sender/download.h"
#include "recipes/ray/sender/event_file.h"
#include "recipes/ray/sender/outputs.h"

typedef struct {
    RemoteWork remote;
    RemoteMaker maker;   /* the plan's `remote_maker`, whose `data` is this */
    Step *step;          /* the one that follows the task */
    GString *transcript; /* what the tools printed, without merlinfs's own lines */
    char *received;      /* the directory of large outputs, once there may be one */
    GError *failure;     /* the first on this machine while following the task */
} RemoteJob;

static void remote_job_free(RemoteJob *job)
{
    g_clear_pointer(&job->remote.task, ray_task_free);
    g_clear_pointer(&job->remote.end, task_end_unref);
    g_free(job->remote.node);
    g_string_free(job->transcript, TRUE);
    if (job->received)
        file_remove_tree(job->received, NULL);
    g_free(job->received);
    g_clear_error(&job->failure);
    g_free(job);
}

/* Following the task. */

static void add_to_transcript(GString *transcript, const char *text)
{
    for (const char *line = text; *line && transcript->len < TRANSCRIPT_LIMIT;) {
        const char *newline = strchr(line, '\n');
        size_t length = newline ? (size_t)(newline + 1 - line) : strlen(line);
        if (!g_str_has_prefix(line, "+ ") && !g_str_has_prefix(line, "# "))
            g_string_append_len(transcript, line, (gssize)length);
        line += length;
    }
}

static void take_log(RemoteJob *job, const char *text)
{
    if (!job->failure)
        step_log_text(job->step, text, strlen(text), &job->failure);
    add_to_transcript(job->transcript, text);
}

static void take_beginning(RemoteJob *job, const char *node)
{
    g_free(job->remote.node);
    job->remote.node = text_one_line(node, 100);
    step_set_waiting(NULL);
    if (!job->failure && step_begin(job->step, &job->failure))
        step_log(job->step, "# on the Ray node %s", job->remote.node);
    step_fact(job->step, "node", job->remote.node);
}

static void take_activity(const RemoteJob *job, const char *activity)
{
    if (g_str_has_prefix(activity, WAITING_PREFIX))
        step_set_waiting(activity + strlen(WAITING_PREFIX));
    else
        step_progress(job->step, "%s", activity);
}

static void take_event(RayTask *task, const TaskEvent *event, void *data)
{
    RemoteJob *job = data;
    if (event->kind == TASK_EVENT_BEGIN)
        take_beginning(job, event->text);
    else if (event->kind == TASK_EVENT_LOG)
        take_log(job, event->text);
    else if (event->kind == TASK_EVENT_ACTIVITY)
        take_activity(job, event->text);
    else if (event->kind == TASK_EVENT_END)
        job->remote.end = task_end_ref(event->end);
}

static bool follow_task(Step *step, RemoteJob *job, GError **error)
{
    RayTask *task = job->remote.task;
    TaskListener listener = {.on_event = take_event, .data = job};
    job->step = step;
    if (event_file_is_for(step->plan->job, task))
        return event_file_follow(step->plan->job, task, &listener, error);
    g_autoptr(GPtrArray) tasks = g_ptr_array_new();
    g_ptr_array_add(tasks, task);
    return dispatch_tasks(step, tasks, &listener, error);
}

static bool await_end(Step *step, RemoteJob *job, GError **error)
{
    const Job *local = step->plan->job;
    if (local->record.held && !local->record.attempt) /* it has started without being released */
        return fail_parent_died(error);
    step_set_timeout(0); /* the node keeps the time, since it knows when the job is waiting */
    job->remote.task = ray_task_new(step, step->plan, job->remote.work, error);
    if (!job->remote.task)
        return false;
    job->remote.task->job = local->id;
    job->received = job_path(local, RECEIVED);
    bool followed = follow_task(step, job, error);
    event_file_remove(local);
    step_set_waiting(NULL);
    if (!followed)
        return false;
    if (job->failure)
        return fail_with(error, &job->failure);
    return job->remote.end || fail(error, ECANCELED, "the job is no longer listed as active");
}

static bool take_artifacts_and_results(Step *step, const RemoteJob *job, GError **error)
{
    return remote_take_artifacts(step, &job->remote, error) &&
           remote_take_results(step, &job->remote, error);
}

/* Has the task done, and fails as that did. A failure keeps its artifacts and results. */
static bool have_task_done(Step *step, RemoteJob *job, GError **error)
{
    if (!await_end(step, job, error) || !step_begin(step, error))
        return false;
    remote_take_record(step, &job->remote);
    const TaskEnd *end = job->remote.end;
    if (!end->exit)
        return true;
    take_artifacts_and_results(step, job, NULL);
    const char *why = end->error ? end->error : "it failed on its node";
    if (end->exit == EXIT_LOST)
        return fail(error, STEP_LOST, "%s", why);
    return fail_status(error, end->exit, "%s", why);
}

/* Standing in for the steps of a compilation. */

static RemoteJob *remote_job_of(const Plan *plan)
{
    return plan->remote_maker->data;
}

static bool make_products_remotely_again(Step *step, GError **error)
{
    RemoteJob *job = step->data;
    step->plan->remote_maker = &job->maker;
    return true;
}

/* Two installs of one importer may differ in Python, numpy and the like. The import's key covers
 * those, so the import is then done here too, and check_source() finds whether they matter. */
static void import_here_unless_alike(Step *step, RemoteJob *job)
{
    if (streq(job->remote.end->import_key, job->remote.task->fingerprint->import_key.hex))
        return;
    step_log(step, "# the node has another install of the importer, so its MLIR is checked here");
    step->plan->remote_maker = NULL;
    plan_call(step->plan, "import", make_products_remotely_again, job)->flags = STEP_PREPARES;
}

static bool await_products(Step *step, GError **error)
{
    RemoteJob *job = remote_job_of(step->plan);
    /* The dispatches of a model that was in the cache are too small to be worth sending. */
    if (!job->remote.end && step->flags & STEP_PARALLEL) {
        step->plan->remote_maker = NULL;
        return true;
    }
    if (!job->remote.end && !have_task_done(step, job, error))
        return false;
    if (streq(step->stage, "import"))
        import_here_unless_alike(step, job);
    return true;
}

/* The key is made from the copy that this job has staged, so the node must have had the same. */
static bool check_source(const Job *local, const RemoteWork *remote, GError **error)
{
    const Compilation *compilation = remote->work->compilation;
    if (!record_output_hash(&local->record, compilation->staged))
        return true;
    const TaskOutput *theirs = task_end_find_output(remote->end, compilation->staged);
    if (theirs && remote_output_is_artifact(local, theirs))
        return true;
    if (compilation->importer)
        return fail(error, ESTALE,
                    "the node imported %s differently; unless that has just changed, give the node "
                    "the Python packages that you have",
                    compilation->model.source);
    return fail(error, ESTALE, "%s changed while it was sent; retry it", compilation->model.source);
}

/* A product's key is made when its step comes, which may be long after the task was. */
static void cache_only_if_certain(Step *step, const RemoteWork *remote)
{
    const Args *args = step->plan->args;
    const Fingerprint *sent = remote->task->fingerprint;
    if (arg_flag(args, "no-cache"))
        return;
    bool only_node_doubts = remote->end->doubt && !sent->inputs->doubt;
    if (only_node_doubts)
        step_log(step, "# not cached: on its node, %s", remote->end->doubt);
    if (only_node_doubts ||
        !fingerprint_still_holds(sent, step->plan->ws, remote->work->compilation))
        arg_set((Args *)args, "no-cache", "true");
}

static bool is_part_of(const Product *product, const TaskOutput *output)
{
    FOR_EACH_WORD (name, product->outputs)
        if (path_below(output->name, name))
            return true;
    return false;
}

static bool deliver_product(Step *step, const Product *product, GString *transcript, GError **error)
{
    const RemoteJob *job = remote_job_of(step->plan);
    const RemoteWork *remote = &job->remote;
    if (!check_source(step->plan->job, remote, error))
        return false;
    cache_only_if_certain(step, remote);
    bool has_any = false;
    FOR_EACH (const TaskOutput, output, remote->end->outputs) {
        if (!is_part_of(product, output))
            continue;
        g_autofree char *to = path_join(product->directory, output->name);
        if (!remote_output_write(step->plan->job, remote, output, to, error))
            return false;
        has_any = true;
    }
    if (g_strv_contains(product->outputs, remote->work->compilation->result))
        g_string_append(transcript, job->transcript->str);
    return has_any || fail(error, EPROTO, "the node sent no %s", product->outputs[0]);
}

void remote_job_make_products(Plan *plan, const Work *work)
{
    RemoteJob *job = plan_own(plan, g_new(RemoteJob, 1), remote_job_free);
    *job = (RemoteJob){.remote.work = work,
                       .maker = {.await = await_products, .deliver = deliver_product, .data = job},
                       .transcript = g_string_new(NULL)};
    plan->remote_maker = &job->maker;
}

const Work *remote_job_work(const Plan *plan)
{
    return plan->remote_maker ? remote_job_of(plan)->remote.work : NULL;
}

/* Having a whole command done. */

static List *flags_without_paths(const List *words)
{
    List *flags = list_new();
    FOR_EACH (const char, word, words)
        if (g_str_has_prefix(word, "--") && !strchr(word, '/'))
            list_add(flags, word);
    return flags;
}

/* A backend may add flags or need another compiler, and a node compiles for its own CPU what it
 * runs itself. */
static bool was_compiled_as_here(const RemoteWork *remote)
{
    if (remote->end->took_other_compiler)
        return false;
    Hash cpu = this_cpu_identity();
    if (remote->task->fingerprint->for_this_cpu && !streq(remote->end->cpu_identity, cpu.hex))
        return false;
    g_autoptr(List) ours = flags_without_paths(remote->work->compilation->flags);
    FOR_EACH (const List, command, remote->end->commands) {
        g_autoptr(List) theirs = flags_without_paths(command);
        if (g_strv_equal(list_words(ours), list_words(theirs)))
            return true;
    }
    return false;
}

static bool have_command_done(Step *step, GError **error)
{
    RemoteJob *job = step->data;
    if (!have_task_done(step, job, error) || !take_artifacts_and_results(step, job, error))
        return false;
    /* The later steps would put the node's module into our output directory and our cache. */
    if (job->remote.work->compilation && !was_compiled_as_here(&job->remote))
        plan_drop_later_steps(step->plan);
    return true;
}

void remote_job_add_step(Plan *plan, const Work *work)
{
    remote_job_make_products(plan, work);
    plan_call(plan, "ray", have_command_done, remote_job_of(plan))->flags = STEP_PREPARES;
}
